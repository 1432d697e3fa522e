"""One person's computer: a scratch home, and the ways to use lorelog in it."""

import contextlib
import io
import json
import os
import subprocess
import sys
import time
import zlib
from pathlib import Path
from unittest import mock

import apsw

from ledger.blocks import zstd
from lorelog.agents.launchers import hook_command, place_hook_script
from lorelog.cli.main import run
from lorelog.client import control
from lorelog.config.loading import load
from lorelog.config.paths import Paths
from lorelog.store import Store
from tests.support.secret_service import no_keyring_environment

LORELOG = str(Path(sys.executable).with_name("lorelog"))


class Machine:
    def __init__(self, home):
        self.home = Path(home).resolve()
        self.home.mkdir(parents=True, exist_ok=True)
        self.paths = Paths.under(self.home / "lorelog")
        self.environment = {
            "HOME": str(self.home),
            "LORELOG_HOME": str(self.home / "lorelog"),
            "PATH": "/usr/bin:/bin",
            "LORELOG_RECALL_BACKEND": "fts",
            "HF_HUB_OFFLINE": "1",
            **no_keyring_environment(self.home),
        }
        self.project = self.folder("shop")

    @property
    def bare_environment(self):
        """What an agent passes on, and what keeps a test from needing the model."""
        kept = ("HOME", "LORELOG_RECALL_BACKEND", "HF_HUB_OFFLINE", "LORELOG_LOCAL_LISTEN")
        return {name: value for name, value in self.environment.items() if name in kept}

    def folder(self, name):
        path = self.home / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def repository(self, name, remote=None):
        path = self.folder(name)
        self.git(path, "init", "-q", "-b", "main")
        self.git(path, "commit", "-q", "--allow-empty", "-m", "Start")
        if remote:
            self.git(path, "remote", "add", "origin", remote)
        return path

    def git(self, path, *arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *who, *map(str, arguments)]
        return subprocess.check_output(command, cwd=path, env=self.environment, text=True).strip()

    def configure(self, **settings):
        self.paths.config_file.parent.mkdir(parents=True, exist_ok=True)
        self.paths.config_file.write_text(json.dumps(settings))

    def search_with(self, **recall_search):
        """Other tests search by words alone, so that they need no model."""
        self.environment.pop("LORELOG_RECALL_BACKEND", None)
        self.configure(recall_search=recall_search)

    def store(self):
        return Store(self.paths, load(self.paths.config_file, {}))

    def cli(self, *arguments, cwd=None, stdin=b""):
        """Run a command in this process, which is quick. Returns status, stdout and stderr."""
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.dict(os.environ, self.environment, clear=True),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
            contextlib.chdir(cwd or self.project),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            status = run([str(argument) for argument in arguments])
        return status, out.getvalue(), err.getvalue()

    def __call__(self, *arguments, cwd=None, status=0):
        """Run a command with --json, and return what it printed."""
        arguments = list(arguments)
        arguments.insert(arguments.index("--") if "--" in arguments else len(arguments), "--json")
        actual, out, err = self.cli(*arguments, cwd=cwd)
        assert actual == status, out + err
        return json.loads(out)

    def error(self, *arguments, cwd=None):
        return self(*arguments, cwd=cwd, status=1)["error"]

    def start(self, *arguments, **options):
        """Start a command as a real process."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = pipes | {"cwd": self.project, "env": self.environment, "text": True} | options
        return subprocess.Popen([LORELOG, *map(str, arguments)], **options)

    def save(self, title, body="", *options, kind="lesson", cwd=None):
        words = ("recall", "save", "--kind", kind, "--title", title, "--body", body, *options)
        return self(*words, cwd=cwd)["id"]

    def search(self, query, *options, cwd=None):
        hits = self("recall", "search", *options, "--", query, cwd=cwd)["hits"]
        return [hit["id"] for hit in hits]

    def titles(self, *options, cwd=None):
        return [hit["title"] for hit in self("recall", "list", *options, cwd=cwd)["memories"]]

    def turns(self, query, *options, cwd=None):
        return self("session", "search", "--by", "turn", *options, "--", query, cwd=cwd)["hits"]

    def read(self, transcript, cwd=None):
        path, format = transcript.path, transcript.FORMAT
        return self("capture", "reconcile", "--path", path, "--format", format, cwd=cwd)

    def hook_command(self, agent="claude"):
        place_hook_script(self.paths)
        return hook_command(self.paths, agent)

    def payload(self, event, transcript=None, **fields):
        payload = {"session_id": "a-session", "cwd": str(self.project), "hook_event_name": event}
        if transcript:
            payload["session_id"], payload["cwd"] = transcript.session, str(transcript.cwd)
            payload["transcript_path"] = str(transcript.path)
        return json.dumps(payload | fields).encode()

    def raw_hook(self, stdin, agent="claude", **variables):
        """Run the installed command as an agent does, but with an empty environment."""
        done = subprocess.run(
            self.hook_command(agent),
            shell=True,
            input=stdin,
            capture_output=True,
            env=self.bare_environment | variables,
            timeout=20,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout or "{}")

    def hook(self, event, transcript=None, agent="claude", **fields):
        """The text that a hook injects."""
        output = self.raw_hook(self.payload(event, transcript, **fields), agent)
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def prompt(self, text, **fields):
        return self.hook("UserPromptSubmit", prompt=text, **fields)

    def wake(self):
        """Have a hook start the service, and wait until it is ready, however busy the machine."""
        eventually(lambda: self.hook("SessionStart", session_id="waking"))

    def stop(self):
        control.stop(self.paths)

    def files_holding(self, *texts):
        """Our files that hold one of the texts, in any case, or compressed in an event's body."""
        wanted = [text.lower().encode() for text in texts]
        return sorted({name for name, data in self._contents() if any(t in data for t in wanted)})

    def words_held(self, *words):
        """Those of the words that any of our files holds."""
        return {word for _, data in self._contents() for word in words if word.encode() in data}

    def _contents(self):
        for path in [path for path in (self.home / "lorelog").rglob("*") if path.is_file()]:
            yield path.name, _bytes_of(path).lower()
            if path.name.startswith("ledger") and path.suffix == ".db":
                with contextlib.closing(apsw.Connection(str(path))) as connection:
                    connection.set_busy_timeout(10_000)
                    sql = "SELECT body FROM events WHERE compressed AND body NOTNULL"
                    rows = connection.execute(sql).fetchall()
                    has_blocks = connection.table_exists("main", "blocks")
                    blocks = (
                        [*connection.execute("SELECT records FROM blocks")] if has_blocks else []
                    )
                yield from ((path.name, zlib.decompress(body).lower()) for (body,) in rows)
                yield from ((path.name, zstd.decompress(block).lower()) for (block,) in blocks)

    def projections(self):
        """Everything in the index, in a form that can be compared."""
        with self.store() as store:
            tables = store.index.rows("SELECT name, type FROM pragma_table_list ORDER BY name")
            content = {}
            for name, kind in tables:
                if kind == "virtual":
                    vocabulary = f"fts5vocab(main, {name}, instance)"
                    store.index.rows(f"CREATE VIRTUAL TABLE temp.of_{name} USING {vocabulary}")
                    content[name] = store.index.rows(f"SELECT * FROM temp.of_{name}")
                    content[f"{name} sizes"] = store.index.rows(f"SELECT * FROM {name}_docsize")
                elif kind == "table" and not name.startswith("sqlite"):
                    content[name] = sorted(store.index.rows(f"SELECT * FROM {name}"), key=repr)
            return content

    def assert_sound(self):
        """The ledger verifies, and the projections equal a rebuild."""
        assert self("ledger", "verify")["problems"] == []
        before = self.projections()
        self("rebuild")
        assert self.projections() == before


def _bytes_of(path):
    # Read by another process: closing a database file here would drop this one's locks on it.
    return subprocess.run(["cat", path], capture_output=True).stdout


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
