"""The accounts of this machine."""

import os
import pwd

Account = pwd.struct_passwd
user_id = os.getuid


def is_root() -> bool:
    return os.geteuid() == 0


def account_named(name: str | None) -> Account:
    """Without a name, this process's own. Raises `KeyError` if there is no such user."""
    return pwd.getpwnam(name) if name else pwd.getpwuid(os.getuid())
