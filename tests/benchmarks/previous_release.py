"""This version beside the last release, on the real sessions in `$SETS/sessions`. It needs Linux.

A time is the longer of the wait and the processor time of all processes, the service included.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks.measure import Result, ratio, timed
from tests.evaluation.replay.projects import read_all, transcripts
from tests.support.machine import Machine, eventually
from tests.support.models import real_model

ROOT = Path(__file__).parents[2]
RELEASE = "52bdd70"
RUNS = 9
IDLE_SECONDS = 200


class Installation:
    """One version, installed as a user would, with the sessions in its agents' folders."""

    def __init__(self, folder, source, projects):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
        subprocess.run([*pip, "install", "--quiet", source], check=True, capture_output=True)
        self.venv, self.machine = folder / "venv", Machine(folder / "home")
        self.machine.search_with(model_dir=real_model())
        self.machine.environment["LORELOG_LOCAL_LISTEN"] = "127.0.0.1:0"
        self.folders = {project.name: self._place(project) for project in projects}

    def run(self, *arguments, project=None, **options):
        command = [self.venv / "bin/lorelog", *arguments, "--json"]
        seconds, output = self._cost(command, cwd=self.folders.get(project), **options)
        return seconds, json.loads(output)

    def hook(self, event, project, session, **fields):
        settings = json.loads((self.machine.home / ".claude/settings.json").read_text("utf-8"))
        command = settings["hooks"][event][0]["hooks"][0]["command"]
        payload = {"hook_event_name": event, "session_id": session, **fields}
        stdin = json.dumps(payload | {"cwd": str(self.folders[project])}).encode()
        return self._cost(command, stdin=stdin, shell=True)

    def stop(self):
        self.run("serve", "stop")
        eventually(lambda: not self._services())

    def resident_bytes(self):
        pages = (int((process / "statm").read_text().split()[1]) for process in self._services())
        return sum(pages) * resource.getpagesize()

    def _cost(self, command, **options):
        before = self._processor_seconds()
        seconds, output = timed(command, env=self.machine.environment, **options)
        return max(seconds, self._processor_seconds() - before), output

    def _processor_seconds(self):
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        threads = (
            file for process in self._services() for file in process.glob("task/*/schedstat")
        )
        return ended.ru_utime + ended.ru_stime + sum(map(_nanoseconds, threads)) / 1e9

    def _services(self):
        """The service and its children."""
        wanted = f"{self.machine.paths.data}\0serve\0local".encode()
        every = [*Path("/proc").glob("[0-9]*")]
        found = [process for process in every if wanted in _read(process / "cmdline")]
        parents = [f"\nPPid:\t{service.name}\n".encode() for service in found]
        return found + [p for p in every if any(line in _read(p / "status") for line in parents)]

    def _place(self, project):
        cwd = self.machine.repository(project.name)
        native = ".codex/sessions" if project.agent == "codex" else f".claude/projects/{cwd.name}"
        for number, lines in transcripts(project, str(cwd)).items():
            file = self.machine.folder(native) / f"rollout-{project.name}-{number}.jsonl"
            file.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return cwd


def previous_release(folder):
    if not os.environ.get("SETS"):
        print("`previous_release` needs SETS=DIR, the folder that holds `sessions`.")
        return
    projects = read_all(Path(os.environ["SETS"]) / "sessions")
    (source := folder / "source").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=source, check=True)
    both = [Installation(folder / n, s, projects) for n, s in (("new", ROOT), ("old", source))]
    try:
        yield from _compare(both, _questions(projects))
    finally:
        for each in both:
            each.stop()


def _compare(both, questions):
    def times(name, goal, measure, runs=RUNS):
        return ratio(name, goal, *(lambda run, i=each: measure(i, run) for each in both), runs)

    def sizes(name, goal, measure):
        new, old = (measure(each) / 1e6 for each in both)
        return Result(name, new / old, goal, "times", f"{new:.0f} MB / {old:.0f} MB")

    def importing(each, _):
        shutil.rmtree(each.machine.paths.data, ignore_errors=True)
        costs, reports = zip(*(each.run(a, "import") for a in ("claude", "codex")), strict=True)
        assert all(report["inserted"] for report in reports)
        return sum(costs)

    def embedding(each, _):
        shutil.rmtree(each.machine.paths.vectors, ignore_errors=True)
        seconds, report = each.run("sweep")
        assert report["fallback"] is None
        return seconds

    def searching(each, run):
        project, text = questions[run]
        seconds, report = each.run("session", "search", " ".join(text.split()[:6]), project=project)
        assert report["hits"]
        return seconds

    def starting(each, run):
        each.stop()
        seconds, output = each.hook("SessionStart", questions[run][0], f"s{run}", source="startup")
        assert b"additionalContext" in output
        return seconds

    def resuming(each, run):
        each.stop()
        return prompting(each, -1 - run)

    def prompting(each, run):
        project, text = questions[run]
        return each.hook("UserPromptSubmit", project, f"p{run}", prompt=text)[0]

    yield sizes("Installed size", 0.7, lambda each: _bytes_in(each.venv))
    yield times("First import", 0.4, importing, 3)
    yield times("Making the vectors", 0.3, embedding, 3)
    yield sizes("Disk, without the model", 0.4, lambda each: _bytes_in(each.machine.paths.data))
    yield times("Session search, service stopped", 0.4, searching)
    for each in both:
        each.run("claude", "install", "--yes")
    yield times("A session's frame, service stopped", 0.3, starting)
    yield times("A first prompt, service stopped", 0.3, resuming)
    time.sleep(10)  # The services load their models.
    yield times("Session search, service up", 0.4, searching)
    yield times("Prompt hook, service up", 1, prompting, len(questions))
    time.sleep(IDLE_SECONDS)
    yield sizes("The service, idle", 0.45, Installation.resident_bytes)


def _questions(projects):
    """Prompts that were really typed, in plain English letters, from each project in turn."""
    typed = [
        [(project.name, row["text"]) for row in project.prompts if _is_plain(row["text"])]
        for project in projects
    ]
    return [question for turn in zip(*filter(None, typed), strict=False) for question in turn][:60]


def _is_plain(text):
    return text.isascii() and text[:1].isalpha() and 8 <= len(text.split()) <= 60


def _bytes_in(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*"))


def _nanoseconds(schedstat):
    return int(_read(schedstat).partition(b" ")[0] or 0)


def _read(file):
    try:
        return file.read_bytes()
    except OSError:  # The process or thread has ended.
        return b""
