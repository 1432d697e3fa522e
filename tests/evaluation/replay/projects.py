"""Reads the labelled projects: their transcripts, prompts, facts and needs."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

TIMESTAMP = re.compile(r'"timestamp":\s*"([^"]+)"')
_SPAN = timedelta(days=10)


class Project(NamedTuple):
    name: str
    folder: Path
    format: str
    cwd: str
    facts: list[dict]
    """What a teammate would write down, with the places where each was said and where it ended."""
    needs: list[dict]
    """For each prompt, the facts that it needs. One with only its place should get nothing."""
    prompts: list[dict]

    @property
    def agent(self):
        return "codex" if self.format == "codex" else "claude"

    @property
    def files(self):
        """The transcripts, oldest first. Each is named by its session's number."""
        return sorted((self.folder / "sessions").iterdir())


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip()]


def read_all(root):
    projects = []
    for about in json.loads((root / "manifest.json").read_text("utf-8"))["projects"]:
        folder = root / about["project"]
        labels = (rows(folder / f"{name}.jsonl") for name in ("facts", "needs", "prompts"))
        projects.append(Project(folder.name, folder, about["format"], about.get("cwd"), *labels))
    return projects


def transcripts(project, cwd):
    """Each session's lines by its number, moved to `cwd` and to the last ten days."""
    texts = {}
    for file in project.files:
        if project.format == "records":
            texts[file.stem] = "".join(f"{_as_claude(row, cwd)}\n" for row in rows(file))
        else:
            texts[file.stem] = file.read_text("utf-8").replace(project.cwd, cwd)
    times = [*map(datetime.fromisoformat, TIMESTAMP.findall("".join(texts.values())))]
    last, now = max(times), datetime.now(UTC) - timedelta(minutes=1)
    scale = _SPAN / max(_SPAN, last - min(times))

    def moved(match):
        time = now - (last - datetime.fromisoformat(match[1])) * scale
        return f'"timestamp":"{time:%Y-%m-%dT%H:%M:%S}.{time.microsecond // 1000:03}Z"'

    return {number: TIMESTAMP.sub(moved, text).split("\n")[:-1] for number, text in texts.items()}


def _as_claude(record, cwd):
    """A line of the `records` format, as Claude Code would have written it."""
    text, role = record["text"], record["role"]
    content = text if role == "user" else [{"type": "text", "text": text}]
    line = {
        "type": role,
        "uuid": f"{record['session']}-{record['id']}",
        "sessionId": record["session"],
        "cwd": cwd,
        "timestamp": record["time"],
        "message": {"role": role, "content": content},
    }
    return json.dumps(line)
