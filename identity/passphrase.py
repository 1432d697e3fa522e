"""Normalises passphrases, and checks the strength of a new one."""

import unicodedata
from collections.abc import Iterable

from ledger.errors import LorelogError

LEAST_BYTES = 12
LEAST_STRENGTH = 3
_SCORED_CHARACTERS = 72  # zxcvbn's own limit: its time grows steeply with length.
_ADVICE = "Four or more random words make a good one."


def normalised(passphrase: str) -> bytes:
    """Encode a passphrase alike from any keyboard or editor. Space around it does not count."""
    return _folded(passphrase).encode(errors="surrogatepass")


def require_strong(passphrase: str, user_inputs: Iterable[str] = ()) -> None:
    """Refuse a weak new passphrase. `user_inputs` are words a guesser knows, such as names."""
    from zxcvbn import zxcvbn  # type: ignore[import-untyped]

    text, size = _folded(passphrase), len(normalised(passphrase))
    if not text:
        raise LorelogError("weak_passphrase", "The passphrase is empty.", _ADVICE)
    verdict = zxcvbn(_part_to_score(text), ["lorelog", *map(_folded, user_inputs)])
    if size < LEAST_BYTES:
        problem = f"too short: it has {size} of the {LEAST_BYTES} bytes needed"
    elif verdict["score"] < LEAST_STRENGTH:
        problem = f"too easy to guess: strength {verdict['score']} of the {LEAST_STRENGTH} needed"
    else:
        return
    feedback = verdict["feedback"]
    raise LorelogError(
        "weak_passphrase",
        f"The passphrase is {problem}. {feedback['warning']}".rstrip(),
        " ".join([*feedback["suggestions"], _ADVICE]),
    )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def _part_to_score(text: str) -> str:
    """The start of a long passphrase, cut between repeats: half a repeat would pass for new."""
    if len(text) <= _SCORED_CHARACTERS:
        return text
    start = text[:_SCORED_CHARACTERS]
    for period in range(1, _SCORED_CHARACTERS // 2 + 1):
        if start[period:] == start[:-period]:
            return start[: len(start) // period * period]
    return start
