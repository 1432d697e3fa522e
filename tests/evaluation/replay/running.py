"""Replays one project's sessions, in order, through a new installation."""

import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.evaluation.replay.installation import Installation
from tests.evaluation.replay.playing import play
from tests.evaluation.replay.projects import rows, transcripts

_SECONDS_TO_LOAD_THE_MODEL = 3
_FIELDS = ("kind", "title", "body")


def run(project, settings, *, oracle=False, crowd=()):
    """What the agent was told, the memories at the end, and the use of the provider.

    With `oracle` the labelled facts are saved, and nothing is extracted. `crowd` holds other
    projects' facts, which are added bit by bit, and stand for all else that an old store holds.
    """
    settings = settings | ({"provider": {"kind": "none"}} if oracle else {})
    with tempfile.TemporaryDirectory() as home:
        installation = Installation(Path(home), project.name, project.agent, settings)
        try:
            told = _play_all(installation, project, oracle, crowd)
            export = installation.home / "memories.jsonl"
            installation.command("export", "--all-projects", "--all", "--out", export)
            return told, [row for row in rows(export) if "title" in row], _usage(installation)
        finally:
            installation.command("serve", "stop")


def _play_all(installation, project, oracle, crowd):
    installation.command("sweep")
    installation.hook("UserPromptSubmit", {"session_id": "", "prompt": "start the service"})
    time.sleep(_SECONDS_TO_LOAD_THE_MODEL)
    told, saved = [], {}
    sessions = transcripts(project, str(installation.project))
    for count, (number, lines) in enumerate(sessions.items()):
        prompts = {
            prompt["line"]: prompt["text"]
            for prompt in project.prompts
            if prompt["session"] == number and prompt["via"] != "rejection"
        }
        told += play(installation, number, lines, prompts)
        if oracle:
            _save_facts(installation, number, project.facts, saved)
        if crowd:
            _import_facts(installation, crowd[count :: len(sessions)])
        installation.command("sweep")
    return told


def _save_facts(installation, number, facts, saved):
    """Saves the facts that this session first showed, and retracts those that it ended."""
    for fact in facts:
        if fact["at"][0].startswith(number):
            options = (f"--{name}={fact[name]}" for name in _FIELDS)
            saved[fact["id"]] = installation.command("recall", "save", *options)["id"]
        if (fact["ends"] or "").startswith(number) and fact["id"] in saved:
            installation.command("recall", "retract", saved[fact["id"]])


def _import_facts(installation, facts):
    lines = (json.dumps({name: fact[name] for name in _FIELDS}) for fact in facts)
    (path := installation.home / "crowd.jsonl").write_text("".join(f"{line}\n" for line in lines))
    installation.command("import", "jsonl", path)


def _usage(installation):
    status = installation.command("status")
    usage = Counter(unread=sum(status["jobs"].values()))
    for account in status["admission"]["accounts"] if status["admission"] else ():
        usage.update(calls=account["calls"], sent_bytes=account["sent_bytes"])
    return usage
