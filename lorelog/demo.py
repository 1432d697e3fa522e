"""Runs a made-up Claude Code session through the real hook and service, in a temporary home."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.event import now
from lorelog.agents.launchers import hook_command, place_hook_script
from lorelog.client import control
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.recall import memory_search
from lorelog.recall.views import MemoryHit
from lorelog.store import Store
from lorelog.text import times
from projections.memory_queries import MemoryFilter


class DemoTurn(msgspec.Struct, frozen=True):
    role: str
    text: str
    output: str = ""
    failed: bool = False


class Recalled(msgspec.Struct, frozen=True):
    prompt: str
    digest: str


class Demonstration(msgspec.Struct, frozen=True):
    session: list[DemoTurn]
    memories: list[MemoryHit]
    prompt: str
    digest: str
    unrelated: Recalled


SESSION = [
    DemoTurn("user", "Get the checkout integration tests passing."),
    DemoTurn(
        "shell",
        "pytest tests/integration/test_checkout.py",
        "E   redis.exceptions.ConnectionError: Error 111 connecting to localhost:6379.",
        failed=True,
    ),
    DemoTurn("shell", "docker compose up -d redis", "Container shop-redis-1  Started"),
    DemoTurn("shell", "pytest tests/integration/test_checkout.py", "12 passed in 3.41s"),
    DemoTurn("assistant", "All 12 pass now."),
    DemoTurn("user", "Remember that the payment sandbox rejects amounts over 500 EUR."),
    DemoTurn("assistant", "Noted."),
]
NEXT_PROMPT = "Why do the checkout integration tests fail with a redis ConnectionError?"
UNRELATED_PROMPT = "Thanks! Now make the header sticky."


def demonstrate() -> Demonstration:
    with tempfile.TemporaryDirectory(prefix="lorelog-demo-") as folder:
        home = Path(folder).resolve()
        paths, project, transcript = Paths.under(home), home / "shop", home / "session.jsonl"
        project.mkdir()
        transcript.write_text("".join(f"{json.dumps(line)}\n" for line in _transcript(project)))
        place_hook_script(paths)

        def hook(agent: str, event: str, **fields: str) -> str:
            payload = {"hook_event_name": event, "session_id": agent, "cwd": str(project), **fields}
            output = subprocess.run(
                hook_command(paths, agent),
                shell=True,
                input=json.dumps(payload).encode(),
                capture_output=True,
                env={"HOME": str(home), "LORELOG_RECALL_BACKEND": "fts"},  # Nothing to download.
            ).stdout
            answer = json.loads(output or "{}").get("hookSpecificOutput", {})
            return str(answer.get("additionalContext", ""))

        try:
            # On a slow machine the first hook may give up before the service is there.
            for _ in range(10):
                hook("claude", "SessionEnd", transcript_path=str(transcript))
                control.await_capture(paths)
                if digest := hook("codex", "UserPromptSubmit", prompt=NEXT_PROMPT):
                    break
            else:
                raise LorelogError(
                    "demo_failed", "The hook recalled nothing.", "Run `lorelog doctor`."
                )
            silence = hook("codex", "UserPromptSubmit", prompt=UNRELATED_PROMPT)
        finally:
            control.stop(paths)
        with Store(paths, Settings()) as store:
            learned = memory_search.newest(store.index, MemoryFilter(), 10)[::-1]
    return Demonstration(SESSION, learned, NEXT_PROMPT, digest, Recalled(UNRELATED_PROMPT, silence))


def _transcript(project: Path) -> Iterator[dict[str, object]]:
    messages: list[tuple[str, object]] = []
    for number, turn in enumerate(SESSION):
        if turn.role != "shell":
            messages.append((turn.role, turn.text))
            continue
        id = f"call-{number}"
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": turn.text}}
        result = {
            "type": "tool_result",
            "tool_use_id": id,
            "content": turn.output,
            "is_error": turn.failed,
        }
        messages += [("assistant", [call]), ("user", [result])]
    for number, (role, content) in enumerate(messages):
        yield {
            "type": role,
            "uuid": f"demo-{number}",
            "sessionId": "claude",
            "cwd": str(project),
            "timestamp": times.iso(now()),
            "message": {"role": role, "content": content},
        }
