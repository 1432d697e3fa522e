"""A certificate with a chosen time left, in the test's working directory."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from relay.server.certificates import make_certificate

FILES = (Path("certificate.pem"), Path("key.pem"))


def certify(hours_left, hours_in_all=90 * 24):
    """Writes a certificate for localhost, and returns when it expires."""
    if not FILES[1].exists():
        make_certificate(*FILES)
    key = serialization.load_pem_private_key(FILES[1].read_bytes(), None)
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=hours_left)
    name, start = x509.Name.from_rfc4514_string("CN=localhost"), end - timedelta(hours=hours_in_all)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    FILES[0].write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    )
    return end
