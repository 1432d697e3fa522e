"""Makes the relay's TLS certificate, and reloads its files when they are renewed."""

import ssl
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256

from ledger.errors import LorelogError
from ledger.files import make_private_directory, write_atomically
from relay.server.logs import log

LARGEST_FILE = 1 << 20


def make_certificate(certificate_file: Path, key_file: Path) -> bytes:
    """Write a new self-signed pair, and return its pin.

    Devices trust it by its pin alone, so it names no host and does not expire.
    """
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "lorelog relay")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(2000, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),
    ).sign(key, SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    # The certificate goes last, so where it exists its key does too.
    for file, content in ((key_file, secret), (certificate_file, certificate.public_bytes(pem))):
        make_private_directory(file.parent)
        write_atomically(file, content)
    return certificate.fingerprint(SHA256())


def pin_of(certificate_file: Path) -> bytes:
    return _read(certificate_file).fingerprint(SHA256())


class LoadedCertificate(msgspec.Struct, frozen=True):
    context: ssl.SSLContext
    pin: bytes
    names: frozenset[str]
    expires: datetime

    def covers(self, host: str) -> bool:
        return host in self.names or f"*.{host.partition('.')[2]}" in self.names


class CertificateFiles:
    """Gives each handshake the newest certificate that loads. A half-written renewal is ignored."""

    def __init__(self, certificate_file: Path, key_file: Path) -> None:
        self._files = (certificate_file, key_file)
        self._stamp = self._stamp_now()
        self.current = _load(*self._files)
        self.context = self.current.context
        # OpenSSL calls this whether or not the client names a host.
        self.context.sni_callback = self._choose

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = self.newest().context

    def newest(self) -> LoadedCertificate:
        if (stamp := self._stamp_now()) != self._stamp:
            self._stamp = stamp
            try:
                self.current = _load(*self._files)
                log.info("loaded a new certificate")
            except LorelogError as error:
                log.warning("keeping the old certificate: %s", error.message)
        return self.current

    def _stamp_now(self) -> list[tuple[int, int, int]]:
        try:
            stats = [file.stat() for file in self._files]
        except OSError:
            return []
        return [(stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats]


def _load(certificate_file: Path, key_file: Path) -> LoadedCertificate:
    certificate = _read(certificate_file)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # With no password at all, OpenSSL would ask the terminal for one.
        context.load_cert_chain(certificate_file, key_file, password="")
    except ssl.SSLError:
        problem = f"{key_file} is not the key of {certificate_file}, or is encrypted."
        raise _unusable(problem) from None
    except OSError as error:
        raise _unusable(f"Cannot read {key_file}: {error.strerror}.") from None
    pin, expires = certificate.fingerprint(SHA256()), certificate.not_valid_after_utc
    return LoadedCertificate(context, pin, _names(certificate), expires)


def _read(file: Path) -> x509.Certificate:
    try:
        with file.open("rb") as stream:
            if len(data := stream.read(LARGEST_FILE + 1)) > LARGEST_FILE:
                raise _unusable(f"{file} is larger than {LARGEST_FILE:,} bytes.")
        return x509.load_pem_x509_certificates(data)[0]
    except OSError as error:
        raise _unusable(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError:
        raise _unusable(f"{file} holds no certificate.") from None


def _names(certificate: x509.Certificate) -> frozenset[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        common = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
        return frozenset(str(name.value).lower() for name in common)
    hosts = [*names.get_values_for_type(x509.DNSName), *names.get_values_for_type(x509.IPAddress)]
    return frozenset(str(host).lower() for host in hosts)


def _unusable(message: str) -> LorelogError:
    hint = "Name a PEM certificate chain and its unencrypted PEM key."
    return LorelogError("bad_certificate", message, hint)
