"""Parses a relay's address as people type it into the one form that requests are signed for."""

import ipaddress
import re

from yarl import URL

from ledger.errors import LorelogError

_NAME = re.compile(r"[a-z\d_-]{1,63}(\.[a-z\d_-]{1,63})*")


def relay_url(typed: str) -> str:
    """Normalise an address to `scheme://host[:port]`. The default is https, or http on loopback."""
    text = typed.strip().strip("<>\"'")
    has_scheme = "://" in text
    try:
        url = URL(text if has_scheme else f"https://{text}")
        host, port = (url.raw_host or "").lower().removesuffix("."), url.explicit_port
    except (ValueError, IndexError):
        raise _invalid("its host or port cannot be read") from None
    if url.scheme not in ("http", "https"):
        raise _invalid("it must start with https://")
    if url.user is not None or url.password is not None:
        raise _invalid("it cannot hold a user name or a password")
    if len(host) > 253 or port == 0 or not (_NAME.fullmatch(host) or _ip(host)):
        raise _invalid("its host or port cannot be read")
    if url.path.strip("/") or url.query_string or url.fragment:
        raise _invalid("nothing may follow its host and port")
    scheme = "http" if is_loopback(host) and not has_scheme else url.scheme
    if scheme == "http" and not is_loopback(host):
        raise LorelogError(
            "tls_required",
            f"Plain HTTP is for a relay on this machine, which {host} is not.",
            "Use https://. `lorelog sync host` makes its own certificate.",
        )
    return origin(scheme, host, port)


def origin(scheme: str, host: str, port: int | None) -> str:
    name = f"[{host}]" if ":" in host else host
    usual = port in (None, 443 if scheme == "https" else 80)
    return f"{scheme}://{name}" if usual else f"{scheme}://{name}:{port}"


def pinned_origin(pin: bytes) -> str:
    """The origin that requests to a pinned relay are signed for, whatever its name and port."""
    return f"pin:{pin.hex()}"


def listen_address(typed: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([^\]]+)\]|([^:\s/]+)):([0-9]{1,5})", typed.strip())
    if not match or int(match[3]) > 65535:
        raise LorelogError(
            "invalid_address",
            f"`{typed}` is not an address to listen on.",
            "Write HOST:PORT, such as 127.0.0.1:7792, 0.0.0.0:7792 or [::]:7792.",
        )
    return (match[1] or match[2]).lower(), int(match[3])


def is_loopback(host: str) -> bool:
    address = _ip(host)
    return address.is_loopback if address else host == "localhost"


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _invalid(reason: str) -> LorelogError:
    """Build the error for a bad address, which is not quoted, since it may hold a secret."""
    return LorelogError(
        "invalid_url",
        f"That is not a relay's address: {reason}.",
        "Write it like https://relay.example.com or https://relay.example.com:7792.",
    )
