"""Every restriction against every sink, after each thing that can happen to a project.

Each route carries a word of its own. The words that arrive must be exactly those that the
restriction allows, so a route that has stopped working fails the test just as a leak does.
"""

import json
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest

from lorelog.embedding.opening import open_model
from tests.support.embedding_server import EmbeddingServer
from tests.support.hooks import Hooks
from tests.support.other_tools import ClaudeMem, write
from tests.support.providers import ModelServer, reply
from tests.support.teams import Office, meet
from tests.support.transcripts import Claude

REMOTE = "git@git.example:client/app.git"
SESSION = "5e551011-0000-4000-8000-000000000000"

# The word of each route, and the sinks that it reaches when nothing is restricted.
STORED, OLD_SESSION = "aardvark", "bandicoot"
TYPED, NOTED, PROMPTED, ASKED = "capybara", "dugong", "echidna", "flycatcher"
MISDATED, CONTINUED, RETOLD = "gharial", "hoatzin", "iguanodon"
FROM_THE_MEMORY = {
    (STORED, sink)
    for sink in ("store", "recall", "model", "embedder", "devices", "team", "repository")
}
FROM_THE_OLD_SESSION = {
    (OLD_SESSION, sink) for sink in ("store", "model", "embedder", "devices", "ssh")
}
FROM_THE_TRANSCRIPT = {(TYPED, sink) for sink in ("store", "model", "embedder", "devices", "ssh")}
FROM_LIVE_CAPTURE = {
    (word, sink) for word in (MISDATED, CONTINUED) for sink in ("store", "model", "embedder")
}
FROM_ANOTHER_TOOL = {(RETOLD, sink) for sink in ("store", "recall", "embedder", "repository")}
FROM_THE_AUTO_MEMORY = {(NOTED, sink) for sink in ("store", "recall", "embedder", "repository")}
FROM_THE_PROMPT = {(PROMPTED, "model"), (PROMPTED, "embedder")}
FROM_THE_AGENT = (
    FROM_THE_TRANSCRIPT
    | FROM_LIVE_CAPTURE
    | FROM_THE_AUTO_MEMORY
    | FROM_THE_PROMPT
    | FROM_ANOTHER_TOOL
)
FROM_THE_SEARCH = {(ASKED, "ssh"), (ASKED, "embedder")}
EVERYTHING = FROM_THE_MEMORY | FROM_THE_OLD_SESSION | FROM_THE_AGENT | FROM_THE_SEARCH
SENT_AT_ONCE = FROM_THE_PROMPT | FROM_THE_SEARCH
WORDS = sorted({word for word, _ in EVERYTHING})


def into(*sinks):
    return {(word, sink) for word, sink in EVERYTHING if sink in sinks}


def memory_in(*sinks):
    return into(*sinks) & FROM_THE_MEMORY


class Restriction(NamedTuple):
    command: tuple
    allowed: set
    ended_by: tuple = ()
    """A command that is run after the work, and before anything has read it."""
    saved_with: tuple = ()
    """Options for saving the memory."""
    comes_first: bool = False
    """The command is run before the memory is saved."""
    model_is_here: bool = False
    """The model runs on this machine."""


OFF = {(STORED, "store"), (OLD_SESSION, "store")}
LOCAL = into("store", "recall")
PAUSED = EVERYTHING - FROM_THE_AGENT
NORMAL = ("project", "set", "normal")
BY_PATH, BY_REMOTE = ("--path", "~/clients/*"), ("--remote", "git.example/client/*")
RESTRICTIONS = {
    "none": Restriction((), EVERYTHING),
    "off": Restriction(("project", "set", "off"), OFF),
    "local": Restriction(("project", "set", "local"), LOCAL),
    "paused": Restriction(("pause",), PAUSED),
    "barred": Restriction(("project", "forbid", "openai"), EVERYTHING - into("model")),
    "off by path": Restriction(("project", "set", "off", *BY_PATH), OFF),
    "local by remote": Restriction(("project", "set", "local", *BY_REMOTE), LOCAL),
}
WHEREVER_IT_IS = {
    "off by remote": Restriction(("project", "set", "off", *BY_REMOTE), OFF),
    "local by path": Restriction(("project", "set", "local", *BY_PATH), LOCAL),
    "all paused": Restriction(("pause", "--all-projects"), PAUSED),
    "agent paused": Restriction(("pause", "--agent", "claude"), PAUSED),
    "paused for a while": Restriction(("pause",), PAUSED | FROM_ANOTHER_TOOL, ("resume",)),
    "session paused for a while": Restriction(
        ("pause", "--session", SESSION),
        PAUSED | FROM_LIVE_CAPTURE | FROM_THE_AUTO_MEMORY,
        ("resume", "--session", SESSION),
    ),
    "off for a while": Restriction(
        ("project", "set", "off"), EVERYTHING - SENT_AT_ONCE - FROM_LIVE_CAPTURE, NORMAL
    ),
    "saved while local": Restriction(
        ("project", "set", "local"),
        EVERYTHING - SENT_AT_ONCE - memory_in("devices", "model", "team"),
        NORMAL,
        comes_first=True,
    ),
    "paused, with a model here": Restriction(("pause",), PAUSED, model_is_here=True),
    "local, with a model here": Restriction(
        ("project", "set", "local"),
        LOCAL | into("model") | {(NOTED, "model"), (RETOLD, "model")},
        model_is_here=True,
    ),
    "private": Restriction(
        (), EVERYTHING - memory_in("model", "repository", "team"), saved_with=("--private",)
    ),
    "global": Restriction(
        (), EVERYTHING - memory_in("repository", "team"), saved_with=("--global",)
    ),
}


class World:
    """A client's project that is bound to a team, on a laptop where every sink is switched on."""

    def __init__(self, office, model, embedder):
        self.model, self.embedder, self.laptop = model, embedder, office.ana
        self.desktop, self.teammate = office.pair("desktop"), office.admit("ben")
        self.folder = self.laptop.repository("clients/app", REMOTE)
        self.own_repository = self.laptop.repository("blog")
        self.ssh_log = write(self.laptop.home / "ssh.log", "")
        self.afterwards = lambda: None
        self.out_of_reach = set()
        """What a change keeps from arriving, even where nothing is restricted."""
        # This address reaches our own servers, and counts as another machine.
        far = {"allow_remote": True, "model": "scripted"}
        chat = {"base_url": f"http://0.0.0.0:{model.server_port}/v1", "allow_insecure_http": True}
        vectors = {"kind": "ollama", "base_url": f"http://0.0.0.0:{embedder.server_port}"}
        self.settings = {
            "provider": {"kind": "openai", "openai": far | chat},
            "prompt_context": {"planner": "provider"},
            "recall_search": {"backend": "hybrid:far", "embeddings": {"far": far | vectors}},
            "sessions": {"cards": True, "ssh": ["sh", "-c", f"cat >> {self.ssh_log}"]},
        }
        self.laptop.save("Sign every commit", "", "--global")  # Or a new project has no planner.
        self("pool", "bind", office.pool, "--yes")
        self.laptop.read(Claude(self.laptop, self.folder).prompt(f"Why is {OLD_SESSION} slow?"))

    def __call__(self, *words):
        return self.laptop(*words, cwd=self.folder)

    def attempt(self, *words, stdin=b""):
        """Run a command that the restriction may refuse, and return what it printed."""
        folder = self.folder if self.folder.exists() else None
        _, out, err = self.laptop.cli(*words, "--json", cwd=folder, stdin=stdin)
        assert '"internal"' not in out + err
        assert '"usage"' not in out + err
        return out

    def save(self, *options):
        for verb in ("needs", "wants"):  # Two alike, so that tidying asks the model about them.
            title = f"The {STORED} importer {verb} a warm cache before the nightly run"
            self.laptop.save(title, f"It {verb} one.", *options, cwd=self.folder)

    def work(self):
        """Use the agent and every command that sends at once. Returns what the agent was told."""
        laptop = self.laptop
        laptop.environment.pop("LORELOG_RECALL_BACKEND")
        laptop.configure(**self.settings)
        transcript = Claude(laptop, self.folder, SESSION).prompt(f"Why is {TYPED} slow?")
        write(transcript.path.parent / "memory/note.md", f"The {NOTED} job runs at night.")
        for other in set(transcript.path.parent.glob("*.jsonl")) - {transcript.path}:
            other.unlink()  # The auto memory's folder is told by the transcript beside it.
        self.continue_a_session()
        call = {"cwd": self.folder, "session_id": SESSION}
        with closing(Hooks(laptop)) as hooks, laptop.store() as store:
            hooks.lend(open_model(laptop.paths, store.settings.recall_search))
            hooks.prompt(f"Why does the {PROMPTED} gateway drop requests?", **call)
        self.attempt("session", "search", "--remote", "lab", ASKED)

    def continue_a_session(self):
        """Write to a transcript that only live capture reads, before and after it has looked."""
        live = Claude(self.laptop, self.folder)
        live.path = self.laptop.folder("transcripts") / live.path.name
        live.time = (datetime.now(UTC) - timedelta(minutes=5)).isoformat()
        self.laptop.read(live.prompt("Good morning"))
        live.prompt(f"Why is {MISDATED} slow?")
        self.attempt("sweep")
        live.time = None
        live.prompt(f"Why is {CONTINUED} slow?")

    def drain(self):
        """Read all that the agent wrote, and let everything go that may. Returns what arrived."""
        note_in_claude_mem(self.laptop, SESSION, "app")
        self.attempt("import", "claude-mem")
        self.attempt("sweep")
        self.attempt("claude", "import")
        self.attempt("import", "claude")
        self.attempt("extract", "history", "--all-projects", "--yes")
        self.attempt("extract", "rerun", "--all-projects", "--since", "1d", "--yes")
        self.attempt("sweep")
        self.attempt("recall", "compare", "--backend", "fts", "--judge")
        self.attempt("consolidate", "--all-projects", "--yes")
        page = self.own_repository / "notes.md"
        self.attempt("export", "--all-projects", "--format", "markdown", "--out", page)
        question = {"question": {"type": "newest", "limit": 9}, "place": None}
        answer = self.attempt("session", "answer", stdin=json.dumps(question).encode())
        with closing(Hooks(self.laptop)) as hooks:
            frame = hooks.send("SessionStart", cwd=self.folder, session_id="next")
        meet(self.laptop, self.desktop, self.teammate)
        texts = {
            "recall": frame,
            "model": b" ".join(self.model.requests).decode(),
            "embedder": " ".join(self.embedder.texts),
            "ssh": answer + self.ssh_log.read_text(),
            "repository": page.read_text() if page.exists() else "",
        }
        stores = {"store": self.laptop, "devices": self.desktop, "team": self.teammate}
        arrived = {(word, sink) for word in WORDS for sink in texts if word in texts[sink].lower()}
        return arrived | {
            (word, sink) for sink in stores for word in stores[sink].words_held(*WORDS)
        }


def note_in_claude_mem(machine, session, project):
    tool = ClaudeMem(machine)
    tool.clock = int(time.time() * 1000) + 1
    tool.observe(tool.session(session, project), f"The {RETOLD} job is slow")


def stays(world):
    pass


def is_moved(world):
    world.folder = world.folder.rename(world.laptop.folder("elsewhere") / "renamed")


def changes_its_remote(world):
    world.laptop.git(world.folder, "remote", "set-url", "origin", "https://hub.example/new/name")
    world.out_of_reach = {(STORED, "recall")}  # The folder is now another project.


def is_cloned_again(world):
    world.folder = world.laptop.repository("second", "https://GIT.example/client/app")


def has_a_worktree_that_is_removed(world):
    main, tree = world.folder, world.laptop.home / "conductor/workspaces/app/oslo"
    world.laptop.git(main, "worktree", "add", "-q", "-b", "task", tree)
    world.folder = tree

    def remove():
        world.laptop.git(main, "worktree", "remove", tree)
        world.folder = main

    world.afterwards = remove


def is_deleted(world):
    world.afterwards = lambda: shutil.rmtree(world.folder)


def is_merged_into_another(world):
    """Projects of different modes refuse to merge, and any others must."""
    other = world.laptop.repository("other", "https://hub.example/other")
    world.laptop.save("Of the other project", cwd=other)
    world.laptop("pool", "bind", "--yes", cwd=other)
    is_refused = "cannot_merge" in world.attempt("project", "merge", world.folder, other)
    assert is_refused == (world("project", "show")["mode"] != "normal")


def is_restored_to_before_the_rule(world):
    world("ledger", "restore", world.backup, "--yes")


CHANGES = [
    stays,
    is_moved,
    changes_its_remote,
    is_cloned_again,
    has_a_worktree_that_is_removed,
    is_deleted,
    is_merged_into_another,
    is_restored_to_before_the_rule,
]
CASES = [
    *((name, change) for name in RESTRICTIONS for change in CHANGES),
    *((name, stays) for name in WHEREVER_IT_IS),
]


@pytest.fixture
def world(quick_folder):
    model = ModelServer().start()
    # One reply that every kind of request accepts.
    model.usual = reply(queries=[], merge=[], promote=[], discard=[], helpful=[])
    with Office(quick_folder) as office, closing(EmbeddingServer()) as embedder:
        yield World(office, model, embedder)
    model.stop()


@pytest.mark.parametrize(
    ("name", "change"), CASES, ids=lambda each: getattr(each, "__name__", each)
)
def test_exactly_what_a_restriction_allows_arrives(world, name, change):
    restriction = (RESTRICTIONS | WHEREVER_IT_IS)[name]
    if SESSION in restriction.command:  # Only a known session can be paused.
        world.laptop.read(Claude(world.laptop, world.folder, SESSION).prompt("Good morning"))
    if restriction.model_is_here:
        world.settings["provider"]["openai"]["base_url"] = (
            f"http://127.0.0.1:{world.model.server_port}/v1"
        )
    if restriction.comes_first:
        world(*restriction.command)
    world.save(*restriction.saved_with)
    world.backup = world("ledger", "backup", world.laptop.new_file())["path"]
    if restriction.command:
        world(*restriction.command)
    change(world)
    world.work()
    world.afterwards()
    if restriction.ended_by:
        world(*restriction.ended_by)
    # A path rule is about folders. A clone in another one is recorded, and kept on the device.
    allowed = LOCAL if (name, change) == ("off by path", is_cloned_again) else restriction.allowed
    assert world.drain() == allowed - world.out_of_reach


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_note_of_no_known_project_falls_under_any_projects_pause(machine, is_paused):
    if is_paused:
        machine("pause")
    note_in_claude_mem(machine, "of-no-transcript", "mystery")
    machine("import", "claude-mem")
    assert bool(machine.words_held(RETOLD)) != is_paused
