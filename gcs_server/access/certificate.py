"""The station's own TLS certificate, which agents pin."""

import ipaddress
import socket
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sweep_core.link.credentials import write_private


@dataclass(frozen=True)
class Certificate:
    path: Path
    """The private key and the certificate, in PEM."""
    pem: str
    fingerprint: str
    """SHA-256, as browsers show it."""


def station_certificate(folder: Path) -> Certificate:
    path = folder / "tls.pem"
    if not path.exists():
        write_private(path, _new_key_and_certificate())
    certificate = x509.load_pem_x509_certificate(path.read_bytes())
    pem = certificate.public_bytes(serialization.Encoding.PEM).decode()
    return Certificate(path, pem, certificate.fingerprint(hashes.SHA256()).hex(" ").upper())


def _new_key_and_certificate() -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"Skysweep station {serial % 16**8:08x}")])
    hosts = [
        x509.DNSName("localhost"),
        x509.DNSName(socket.gethostname().encode("idna").decode()),
        x509.IPAddress(ipaddress.ip_address("127.0.0.1")),
    ]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        # An aircraft that boots in 1970 must still be able to deliver.
        .not_valid_before(datetime(1969, 1, 1, tzinfo=timezone.utc))
        .not_valid_after(datetime(2099, 1, 1, tzinfo=timezone.utc))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (private + certificate.public_bytes(pem)).decode()
