"""Gives sessions to lorelog's commands as Claude Code transcripts, and collects the memories."""

from typing import NamedTuple

from lorelog.extract.findings import TASK
from tests.support.transcripts import Claude


class Memory(NamedTuple):
    kind: str
    text: str


def memories_from(machine, sessions):
    """By session. Each is a project of its own, so that none hides another's memory as a repeat."""
    for session in sessions:
        machine.read(_transcript(machine, session))
    if machine("status")["provider"] not in ("rules", "none"):
        machine("extract", "history", "--all-projects", "--yes")
    _, _, remarks = machine.cli("sweep")
    if waiting := machine("status")["undistilled_sessions"]:
        raise SystemExit(f"No score: the provider did not read {waiting} sessions.\n{remarks}")
    found = {session.name: [] for session in sessions}
    for hit in reversed(machine("recall", "list", "--all-projects", "--limit", 10_000)["memories"]):
        memory = machine("recall", "get", hit["id"])
        claim = f"{memory['title']}\n{memory['body'].partition(TASK)[0]}"
        found[memory["session"]].append(Memory(memory["kind"], claim))
    return found


def _transcript(machine, session):
    folder = machine.folder(f"projects/{session.name}")
    transcript = Claude(machine, folder, session.name)
    for mark, text in session.entries:
        match mark:
            case "user:":
                transcript.prompt(text)
            case "agent:":
                transcript.reply(text)
            case "notice:":
                transcript.message("user", text, promptSource="system")
            case "edit:" | "read:":
                call = transcript.call(mark[:-1].title(), file_path=str(folder / text))
                transcript.result(call, "")
            case _:
                command, _, output = text.partition("\n")
                transcript.shell(command, output, failed=mark == "$!")
    return transcript
