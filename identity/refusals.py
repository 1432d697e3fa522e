"""Lists the reasons for which an entry is refused. Relay and client give the same codes."""

from ledger.errors import LorelogError

_BROKEN = "The pool stops at the entry before. `lorelog sync status` shows where."
_ASK_ADMIN = "Ask an admin of the pool."
_SYNC = "Run `lorelog sync now`, then try again."

REASONS = {
    "upgrade_needed": ("The entry was written by a newer lorelog.", "Upgrade lorelog."),
    "malformed_entry": ("The entry cannot be read.", _BROKEN),
    "bad_signature": ("The entry's signature does not match it.", _BROKEN),
    "wrong_pool": ("The entry belongs to another pool.", _BROKEN),
    "wrong_seq": ("The entry is not the next in the chain.", _BROKEN),
    "wrong_prev": ("The entry follows another history of the pool.", _BROKEN),
    "misplaced_create": ("A chain has one `create`, at its start.", _BROKEN),
    "unknown_signer": ("The signing key is not in the pool.", "Ask for a new invite."),
    "not_allowed": ("This key or role may not do that.", _ASK_ADMIN),
    "team_only": ("A personal pool has one member, for good.", "Use a team pool."),
    "bad_card": ("A device's card is not valid.", "Make the device's keys again."),
    "wrong_cards": ("The cards are not the set that this step needs.", "Ask for a new invite."),
    "key_in_use": ("The key is already in the pool.", _SYNC),
    "key_removed": ("The key was removed from the pool, for good.", "Pair with new keys."),
    "already_member": ("That person is already a member.", "Pair the device instead."),
    "unknown_invite": ("The invite is not open.", "It was used or revoked already."),
    "unknown_device": ("The device is not in the pool.", "See `lorelog device list`."),
    "unknown_member": ("That person is not a member of the pool.", _SYNC),
    "recovery_key": (
        "A recovery key cannot be removed, and only its own kit can replace it.",
        "Run `lorelog identity replace-kit` with the old kit.",
    ),
    "last_admin": (
        "That would leave the pool without an admin who holds its key.",
        "Make another member an admin first, and let their device sync.",
    ),
    "not_keyed": (
        "This device has not been given the pool's key yet.",
        "Let a device that is already in the pool sync.",
    ),
    "wrong_wraps": ("A new key must be wrapped once for each device.", _BROKEN),
    "stale": ("The pool needs a new key before it takes events.", _SYNC),
    "duplicate_event": ("The event is already in the pool.", _SYNC),
    "unknown_event": ("An event to erase is not in the pool.", _SYNC),
}


class Refusal(LorelogError):
    def __init__(self, code: str) -> None:
        super().__init__(code, *REASONS[code])


class UpgradeNeeded(Refusal):
    """An entry has an unknown op or version. It cannot be skipped, as it might be a removal."""

    def __init__(self) -> None:
        super().__init__("upgrade_needed")


def require(condition: object, code: str) -> None:
    if not condition:
        raise Refusal(code)
