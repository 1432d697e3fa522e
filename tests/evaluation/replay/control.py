"""The control, which learns nothing: each session starts with the newest text that was typed."""

import textwrap

from tests.evaluation.replay.scoring import Told

LONGEST_PIECE = 300

_NOT_TYPED = ("plan", "harness")


def run(project, budget):
    """What each session is told within `budget` bytes, and every piece as a memory."""
    told, pieces = [], []
    for file in project.files:
        told.append(Told(int(file.stem), 0, "SessionStart", _first(pieces, budget)))
        for prompt in project.prompts:
            if prompt["session"] == file.stem and prompt["via"] not in _NOT_TYPED:
                pieces[:0] = textwrap.wrap(" ".join(prompt["text"].split()), LONGEST_PIECE)
    return told, [{"kind": "lesson", "title": piece, "body": ""} for piece in pieces]


def _first(pieces, budget):
    """As many whole pieces as fit, each on a line."""
    lines = "".join(f"{piece}\n" for piece in pieces).encode()[:budget]
    return lines.rpartition(b"\n")[0].decode()
