"""A throwaway certificate authority, a server certificate for loopback, and a random token."""

from __future__ import annotations

import ipaddress
import secrets
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = "127.0.0.1"


class Credentials:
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
