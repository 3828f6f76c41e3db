"""A stand-in for an empty cluster's API server, and forward proxies. All listen on loopback."""

import base64
import ipaddress
import json
import select
import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = "127.0.0.1"
SERVER_NAME = "api.test"
PEM = serialization.Encoding.PEM


class Certificate:
    """An authority's certificate, or with `serves` one for loopback and SERVER_NAME."""

    def __init__(self, name, issuer=None, serves=False):
        self.key, self.issuer = ec.generate_private_key(ec.SECP256R1()), issuer
        self.name, signer, now = x509.Name.from_rfc4514_string(f"CN={name}"), issuer or self, datetime.now(UTC)
        valid = now - timedelta(1), now + timedelta(1)
        builder = x509.CertificateBuilder(signer.name, self.name, self.key.public_key(), 1, *valid)
        names = [x509.IPAddress(ipaddress.ip_address(LOOPBACK)), x509.DNSName(SERVER_NAME)]
        extension = x509.SubjectAlternativeName(names) if serves else x509.BasicConstraints(True, None)
        self.pem = builder.add_extension(extension, not serves).sign(signer.key, hashes.SHA256()).public_bytes(PEM)
        self.data = base64.b64encode(self.pem).decode()

    def serving(self, folder):
        key = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (folder / "server.pem").write_bytes(self.pem + self.issuer.pem + key)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "server.pem")
        return tls


class Listener(ThreadingTCPServer):
    """`seen` has what its handlers note. A proxy connects only to the port `upstream`, whatever it is asked for."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, handler, tls=None, upstream=None):
        super().__init__((LOOPBACK, 0), handler)
        self.port, self.tls, self.upstream, self.seen = self.server_address[1], tls, upstream, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def finish_request(self, request, address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) if self.tls else request as peer:
            super().finish_request(peer, address)

    def tunnel(self, client):
        with socket.create_connection((LOOPBACK, self.upstream)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            other = {client: server, server: client}
            while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)


class EmptyCluster(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(self.headers["Authorization"])
        is_version = urlsplit(self.path).path == "/version"
        body = json.dumps({"gitVersion": "v1.34.3"} if is_version else {"metadata": {}, "items": []}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class HttpProxy(EmptyCluster):
    """Notes each target and login. It answers a plain request itself, as the cluster would."""

    def note(self, target):
        login = self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")
        self.server.seen.append((target, base64.b64decode(login).decode()))

    def do_GET(self):
        super().do_GET()
        self.server.seen.pop()
        self.note(urlsplit(self.path).netloc)

    def do_CONNECT(self):
        self.note(self.path)
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        self.server.tunnel(self.connection)


class SocksProxy(BaseRequestHandler):
    """The server's side of RFC 1928 and RFC 1929. It notes each target and login."""

    def read(self, size):
        return self.request.recv(size, socket.MSG_WAITALL)

    def field(self):
        return self.read(self.read(1)[0])

    def handle(self):
        self.read(1)
        login = ""
        if 2 in self.field():
            self.request.sendall(b"\5\2")
            self.read(1)
            login = b":".join((self.field(), self.field())).decode()
            self.request.sendall(b"\1\0")
        else:
            self.request.sendall(b"\5\0")
        kind = self.read(4)[3]
        host = self.field().decode() if kind == 3 else ipaddress.ip_address(self.read(4 if kind == 1 else 16))
        self.server.seen.append((f"{host}:{int.from_bytes(self.read(2))}", login))
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        self.server.tunnel(self.request)


class NoProxy(BaseRequestHandler):
    """Hangs up on whatever it is sent."""

    def handle(self):
        self.request.recv(2**16)
