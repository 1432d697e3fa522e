"""Looks up the user accounts of this machine."""

import os
import pwd

Account = pwd.struct_passwd
user_id = os.getuid


def is_root() -> bool:
    return os.geteuid() == 0


def account_named(name: str | None) -> Account:
    """Look up an account, or this process's own for None. Raises `KeyError` if there is none."""
    return pwd.getpwnam(name) if name else pwd.getpwuid(os.getuid())
