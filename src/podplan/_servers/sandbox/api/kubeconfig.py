"""The sandbox's credentials and its kubeconfig, which is private, written atomically, and never over anyone else's."""

import base64
import ipaddress
import os
import secrets
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from podplan._atomic import write_atomically
from podplan._errors import InputError

LOOPBACK = "127.0.0.1"
_NAME = "podplan-sandbox"
# kubectl keeps extensions when it rewrites the file, as `config set-context` does; it would drop a comment.
_MARK = [{"name": "podplan", "extension": {"writtenBy": "podplan sandbox"}}]


class Credentials:
    """A throwaway certificate authority, a server certificate for loopback, and a random token."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        signs_certificates = x509.KeyUsage(True, False, False, False, False, True, False, False, False)
        authority = (
            _certificate("podplan-sandbox-ca", authority_key, authority_key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        names = [x509.IPAddress(ipaddress.ip_address(LOOPBACK)), x509.DNSName("localhost")]
        server = (
            _certificate("podplan-sandbox", server_key, authority_key)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        )
        pem = serialization.Encoding.PEM
        self.authority_pem = authority.sign(authority_key, hashes.SHA256()).public_bytes(pem)
        chain = server.sign(authority_key, hashes.SHA256()).public_bytes(pem)
        key = server_key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # The ssl module reads keys only from files; this folder is the user's alone, and gone at once.
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "server.pem")
            file.write_bytes(chain + key)
            self.tls.load_cert_chain(file)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.oid.NameOID.COMMON_NAME, common_name)])


def _certificate(
    subject: str, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(_name(subject))
        .issuer_name(_name("podplan-sandbox-ca"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )


def refuse_foreign(path: Path) -> None:
    """Raise unless `path` is absent, empty, or holds nothing but what a sandbox wrote."""
    try:
        if not path.exists() or (path.is_file() and _is_ours(path.read_bytes())):
            return
    except OSError as error:
        raise InputError.of(f"cannot read it: {error.strerror}", file=str(path)) from None
    raise InputError.of(
        "podplan sandbox did not write this, so will not overwrite it; give --kubeconfig a new file", file=str(path)
    )


def _is_ours(content: bytes) -> bool:
    if not content:
        return True
    try:
        config = yaml.safe_load(content)
        return (
            [entry["cluster"].get("extensions") for entry in config["clusters"]] == [_MARK]
            and [entry["name"] for entry in config["users"]] == [_NAME]
            and all(entry["context"]["cluster"] == _NAME for entry in config["contexts"])
        )
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


@contextmanager
def published(path: Path, url: str, credentials: Credentials, namespace: str | None) -> Iterator[None]:
    """Keep a kubeconfig at `path` for as long as the sandbox serves."""
    authority = base64.b64encode(credentials.authority_pem).decode()
    cluster = {"server": url, "certificate-authority-data": authority, "extensions": _MARK}
    context = {"cluster": _NAME, "user": _NAME, "namespace": namespace or "default"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": _NAME, "cluster": cluster}],
        "users": [{"name": _NAME, "user": {"token": credentials.token}}],
        "contexts": [{"name": _NAME, "context": context}],
        "current-context": _NAME,
    }
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError.of(f"cannot make its folder: {error.strerror}", file=str(path)) from None
    refuse_foreign(path)
    write_atomically(path, yaml.safe_dump(config).encode(), private=True)
    try:
        yield
    finally:
        # A later sandbox may have taken the file over, or the user added a cluster to it.
        with suppress(OSError):
            content = target.read_bytes()
            if credentials.token.encode() in content and _is_ours(content):
                target.unlink()
