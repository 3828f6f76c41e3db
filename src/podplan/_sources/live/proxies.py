"""Chooses the proxy that kubectl would use.

httpx's own choice differs: it sends loopback through a proxy, obeys `ALL_PROXY` and the system's settings, prefers the
lower-case variables, and reads `NO_PROXY` in another way.
"""

import os
import re
import ssl
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpx2 as httpx
from lightkube import ConfigError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_WITH_PORT = re.compile(r"(?:\[(.+)\]|([^:]+)):(\d*)")
_CIDR = re.compile(r"[^/]+/\d+")


def proxy_for(server: httpx.URL, proxy_url: str | None, tls: ssl.SSLContext) -> httpx.Proxy | None:
    """The kubeconfig's `proxy_url` holds for any server. An HTTPS proxy is checked with the cluster's own `tls`."""
    setting = "proxy-url" if proxy_url else f"{server.scheme.upper()}_PROXY"
    address = proxy_url or _variable(setting)
    if not address or (not proxy_url and _is_exempt(server)):
        return None
    try:
        url = httpx.URL(address if "://" in address else f"http://{address}")
        return httpx.Proxy(url, ssl_context=tls if url.scheme == "https" else None)
    except (httpx.InvalidURL, ValueError):
        # The error's own text is dropped, because it may quote the password.
        raise ConfigError(f"{setting} is not an http, https or socks5 URL") from None


def bracket_ipv6_tunnel(event: str, details: dict[str, Any]) -> None:
    """A trace hook for httpcore, which asks a proxy to CONNECT to an IPv6 address without the brackets."""
    if event == "http11.send_request_headers.started" and (request := details["request"]).method == b"CONNECT":
        host, _, port = request.url.target.rpartition(b":")
        if b":" in host and not host.startswith(b"["):
            request.url.target = target = b"[%b]:%b" % (host, port)
            request.headers = [(name, target if name == b"Host" else value) for name, value in request.headers]


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_exempt(server: httpx.URL) -> bool:
    host, port = server.host, server.port or _DEFAULT_PORTS.get(server.scheme)
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    return any(_covers(entry.strip(), host, str(port)) for entry in _variable("NO_PROXY").lower().split(","))


def _covers(entry: str, host: str, port: str) -> bool:
    """Whether an entry of `NO_PROXY` names the server. An entry that makes no sense names nothing."""
    if entry == "*":
        return True
    address = _address(host)
    if _CIDR.fullmatch(entry):
        try:
            return address is not None and address in ip_network(entry, strict=False)
        except ValueError:
            return False
    if parts := _WITH_PORT.fullmatch(entry):
        if parts[3] not in ("", port):
            return False
        entry = parts[1] or parts[2]
    if address:
        return address == _address(entry)
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and f".{host}".endswith(f".{entry}")


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
