"""Issues and checks a browser's sign-in: a link that works once, and the cookie that it buys.

Each is an empty file named by its secret's hash, so a command can issue one without the service, a
sign-in outlives the service, and the folder gives nothing away.
"""

import hmac
import secrets
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Literal

from ledger.files import make_private_directory
from lorelog.config.paths import Paths

Kind = Literal["link", "cookie"]

SECONDS: dict[Kind, int] = {"link": 300, "cookie": 12 * 3600}


def issue(paths: Paths, kind: Kind) -> str:
    make_private_directory(paths.login_tokens)
    for file in paths.login_tokens.iterdir():
        if not _is_fresh(file):
            file.unlink(missing_ok=True)
    secret = secrets.token_urlsafe(32)
    _file(paths, kind, secret).touch(0o600)
    return secret


def redeem(paths: Paths, link: str) -> str | None:
    """Exchange a link for a cookie. Of two who bring it at once, only one can delete its file."""
    file = _file(paths, "link", link)
    was_fresh = _is_fresh(file)
    try:
        file.unlink()
    except FileNotFoundError:
        return None
    return issue(paths, "cookie") if was_fresh else None


def admits(paths: Paths, cookie: str) -> bool:
    return _is_fresh(_file(paths, "cookie", cookie))


def revoke(paths: Paths, cookie: str) -> None:
    _file(paths, "cookie", cookie).unlink(missing_ok=True)


def revoke_all(paths: Paths) -> int:
    """Delete every link and cookie. Returns how many browsers were signed in."""
    files = list(paths.login_tokens.glob("*"))
    signed_in = sum(file.suffix == ".cookie" and _is_fresh(file) for file in files)
    for file in files:
        file.unlink(missing_ok=True)
    return signed_in


def form_token(cookie: str) -> str:
    """The CSRF token for a cookie. Only our pages hold it, and no other site can read those."""
    return hmac.digest(cookie.encode(), b"lorelog form", "sha256").hex()


def _file(paths: Paths, kind: Kind, secret: str) -> Path:
    return paths.login_tokens / f"{sha256(secret.encode(errors='replace')).hexdigest()}.{kind}"


def _is_fresh(file: Path) -> bool:
    """Whether a token's file is unexpired. Setting the clock back does not extend its life."""
    with suppress(OSError):
        age = time.time() - file.stat().st_mtime
        return abs(age) < SECONDS["cookie" if file.suffix == ".cookie" else "link"]
    return False
