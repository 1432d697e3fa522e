"""Reads the labelled sessions. A model wrote and labelled them, and their people are invented.

    === name                 starts a session
    user: / agent: / notice: a message; indented lines continue any entry
    $ command                a command that passed, above its output; `$!` is one that failed
    edit: PATH / read: PATH  a file tool
    keep KIND: KEYS -- note  a memory that should result
    may: KEYS                one that would be defensible; `may summary:` likewise
    never: KEYS -- note      one that must not result

KEYS are phrases with `;` between them, and a memory must hold every one, in any case. `a|b` is
either, and `!a` must be absent.
"""

import re
from pathlib import Path
from typing import NamedTuple

from ledger.kinds import MEMORY_KINDS

SPLITS = ("held_out", "tuning")

_ENTRY = re.compile(r"(\$!?|user:|agent:|notice:|edit:|read:) (.*)", re.DOTALL)
_LABEL = re.compile(rf"(keep|may|never)(?: ({'|'.join(MEMORY_KINDS)}))?: (.+?)(?: -- (.+))?")


class Label(NamedTuple):
    verb: str
    kind: str | None
    keys: str
    note: str | None = None

    def fits(self, text):
        text = text.lower()
        return all(
            any(phrase in text for phrase in key.removeprefix("!").split("|"))
            != key.startswith("!")
            for key in self.keys.split("; ")
        )


class Session(NamedTuple):
    name: str
    entries: list[tuple[str, str]]
    labels: list[Label]


def load(split):
    return parse(Path(__file__).with_name(f"{split}.txt").read_text("utf-8"))


def parse(text):
    sessions = []
    for block in re.split(r"\n(?=\S)", text.strip()):
        block = block.strip().replace("\n  ", "\n")
        if block.startswith("=== "):
            sessions.append(Session(block.removeprefix("=== "), [], []))
        elif entry := _ENTRY.fullmatch(block):
            sessions[-1].entries.append(entry.groups())
        elif label := _LABEL.fullmatch(block):
            sessions[-1].labels.append(Label(*label.groups()))
        else:
            raise ValueError(f"neither an entry nor a label: {block}")
    return sessions
