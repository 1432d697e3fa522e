"""Runs two made-up Claude Code sessions through the real hook and service, in a temporary home."""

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
    day: int = 1
    """Each day has a session of its own."""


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
    DemoTurn("user", "Can you update the changelog too?"),
    DemoTurn("assistant", "Done."),
    DemoTurn("user", "Round the invoice totals to whole cents.", day=2),
    DemoTurn("assistant", "They are rounded now.", day=2),
    DemoTurn("user", "and update the changelog", day=2),
    DemoTurn("assistant", "Done.", day=2),
]
NEXT_PROMPT = "Why do the checkout integration tests fail with a redis ConnectionError?"
UNRELATED_PROMPT = "Thanks! Now make the header sticky."


def demonstrate() -> Demonstration:
    with tempfile.TemporaryDirectory(prefix="lorelog-demo-") as folder:
        home = Path(folder).resolve()
        paths, project = Paths.under(home), home / "shop"
        project.mkdir()
        transcripts = {day: home / f"day-{day}.jsonl" for day in (1, 2)}
        for day, file in transcripts.items():
            file.write_text("".join(f"{json.dumps(line)}\n" for line in _transcript(project, day)))
        place_hook_script(paths)

        def hook(agent: str, event: str, **fields: str) -> str:
            payload = {"hook_event_name": event, "cwd": str(project), **fields}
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
            for codex in (f"codex-{attempt}" for attempt in range(10)):
                for file in transcripts.values():
                    hook("claude", "SessionEnd", session_id=file.stem, transcript_path=str(file))
                    control.await_capture(paths)
                frame = hook("codex", "SessionStart", session_id=codex, source="startup")
                if "changelog" in frame:
                    break
            else:
                raise LorelogError(
                    "demo_failed", "The hook recalled nothing.", "Run `lorelog doctor`."
                )
            more = hook("codex", "UserPromptSubmit", session_id=codex, prompt=NEXT_PROMPT)
            silence = hook("codex", "UserPromptSubmit", session_id=codex, prompt=UNRELATED_PROMPT)
        finally:
            control.stop(paths)
        with Store(paths, Settings()) as store:
            learned = memory_search.newest(store.index, MemoryFilter(), 10)[::-1]
    digest = f"{frame}\n{more}".strip()
    return Demonstration(SESSION, learned, NEXT_PROMPT, digest, Recalled(UNRELATED_PROMPT, silence))


def _transcript(project: Path, day: int) -> Iterator[dict[str, object]]:
    messages: list[tuple[str, object]] = []
    for number, turn in enumerate(turn for turn in SESSION if turn.day == day):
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
            "uuid": f"demo-{day}-{number}",
            "sessionId": f"day-{day}",
            "cwd": str(project),
            "timestamp": times.iso(now() - (2 - day) * times.DAY),
            "message": {"role": role, "content": content},
        }
