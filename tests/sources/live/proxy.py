"""A loopback proxy in front of a test's own control plane, to record requests and to make them fail."""

import base64
import http.client
import json
import ssl
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Exchange(BaseHTTPRequestHandler):
    """One request. A proxy's `interfere` gets it, and returns True if it has dealt with it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        try:
            if not self.server.interfere(self):
                self.relay()
        except (OSError, http.client.HTTPException):
            self.hang_up()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass

    def upstream(self):
        """Sends the request on, and gives the open connection."""
        connection = http.client.HTTPSConnection(self.server.upstream, context=self.server.tls)
        connection.request(self.command, self.path, self.body, dict(self.headers))
        return connection

    def deliver(self):
        """Sends the request on, and keeps the reply from the client. Gives its status."""
        with closing(self.upstream()) as connection:
            return connection.getresponse().status

    def relay(self, edit=lambda chunk: chunk):
        """`edit` may change each piece of the reply, or end it by returning None."""
        with closing(self.upstream()) as connection:
            reply = connection.getresponse()
            self.send_response(reply.status)
            self.send_header("Transfer-Encoding", "chunked")
            if encoding := reply.getheader("Content-Encoding"):
                self.send_header("Content-Encoding", encoding)
            self.end_headers()
            while (chunk := reply.read1()) and (chunk := edit(chunk)):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        return True

    def answer(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
        return True

    def hang_up(self):
        self.close_connection = True
        return True


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), Exchange)
        authority = json.loads(plane.kubeconfig.read_text())["clusters"][0]["cluster"]["certificate-authority-data"]
        self.tls = ssl.create_default_context(cadata=base64.b64decode(authority).decode())
        self.upstream = urlsplit(plane.url).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.interfere = lambda exchange: False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def finish_request(self, *args):
        with suppress(ConnectionError):
            super().finish_request(*args)
