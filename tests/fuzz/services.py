"""Targets that go on to a store, a service or a relay, so that what was read is also used."""

import http.client
import io
import itertools
import json
import re
import time
from contextlib import closing, suppress
from functools import partial

import msgspec

from ledger.errors import LorelogError
from ledger.event import SALT_BYTES, Draft, decode_body
from ledger.kinds import BODIES
from lorelog import __version__
from lorelog.agents.hook_payloads import parse_request
from lorelog.app import protocol_capture
from lorelog.client import control
from lorelog.client.connection import exchange
from lorelog.mcp import protocol, server, tools
from lorelog.memory import jsonl_files
from lorelog.policy.project_context import context_at
from lorelog.recall.backends import Backend
from lorelog.recall.vector_query import VectorQuery
from lorelog.sessions import ssh
from relay import wire
from relay.authentication import authorization
from relay.server.options import Quota
from tests.fuzz import mutation
from tests.fuzz.formats import TESTS, encoded
from tests.fuzz.running import Target, target
from tests.support import chains
from tests.support.agents import SESSIONS
from tests.support.hooks import Hooks
from tests.support.other_tools import write
from tests.support.providers import ModelServer, memory, reply
from tests.support.relays import Site
from tests.support.transcripts import Claude, fix_the_tests


def furnish(machine):
    """Gives it a session and a memory, and returns their IDs."""
    fix_the_tests(session := Claude(machine))
    machine.read(session)
    return session.session, machine.save("Redis needs `docker compose up`", "See load_cart.")


def usable(machine, *arguments):
    """Run a command, which may refuse but not fail."""
    printed = "".join(machine.cli(*arguments)[1:])
    assert not re.search(r"failed unexpectedly|\binternal\b", printed), printed


@target(25)
def command_lines(machine):
    """Only the words after each command's name are damaged, and none of these names a host."""
    session, saved = furnish(machine)
    lines = [
        ["recall", "search", "--since", "7d", "--kind", "lesson", "--limit", "5", "redis"],
        ["recall", "search", "--as-of", "2026-10-01", "--project", "shop", "--offset", "0", "up"],
        ["recall", "save", "--kind", "todo", "--title", "T", "--body", "B", "--file", "a.py"],
        ["recall", "get", saved],
        ["recall", "retract", "--reason", "wrong", saved],
        ["session", "search", "--until", "2030-01-01", "--hint", "a=b", "--agent", "pi", "redis"],
        ["session", "annotate", "--hint", "a=b", "--tag", "c", "--note", "d", session],
        ["session", "context", "--budget", "500", session],
        ["rules", "explain", "You have 1 orchestration message."],
    ]

    def mutate(random, sample, other):
        words = sample.split(b"\0")
        at = random.choice([n for n in range(2, len(words)) if not words[n].startswith(b"--")])
        odd = random.choice([mutation.plain] * 3 + [mutation.raw])(random, words[at], other)
        return b"\0".join([*words[:at], odd.replace(b"\0", b""), *words[at + 1 :]])

    def read(data):
        usable(machine, *data.decode(errors="surrogateescape").split("\0"))

    for line in lines:
        assert machine.cli(*line)[0] == 0, line
    yield Target(["\0".join(line).encode() for line in lines], mutate, read)


@target(12)
def captured_sessions(machine):
    samples = []
    for agent in ("claude", "codex", "pi", "kiro"):
        fix_the_tests(session := SESSIONS[agent](machine))
        samples.append(b'"%b"\n%b' % (agent.encode(), session.path.read_bytes()))
    samples.append(
        b'"records"\n{"id":1,"session":"s","role":"user","text":"Hi","time":"2026-10-01"}'
    )
    numbers = itertools.count()

    def mutate(random, sample, other):
        head, _, rest = sample.partition(b"\n")
        return head + b"\n" + mutation.lines(random, rest, other)

    def read(data):
        head, _, rest = data.partition(b"\n")
        (file := machine.home / f"{next(numbers)}.jsonl").write_bytes(rest)
        usable(
            machine, "capture", "reconcile", "--path", file, "--format", head.decode().strip('"')
        )
        usable(machine, "session", "list", "--all-projects")

    yield Target(samples, mutate, read)


@target(40)
def imported_memories(machine):
    furnish(machine)
    machine("export", "--out", file := machine.home / "memories.jsonl")
    theirs = {"id": 7, "kind": "todo", "title": "T", "time": "2026-10-01", "files": ["a.py"]}
    with machine.store() as store:
        site = context_at(store.index, store.settings, str(machine.project))

        def read(data):
            file.write_bytes(data)
            jsonl_files.import_file(store, site, file, lambda size: None)

        yield Target([file.read_bytes(), *encoded(theirs)], mutation.lines, read)
    usable(machine, "export", "--out", file)


@target(10)
def wiki_edits(machine):
    furnish(machine)
    machine("export", "--format", "markdown", "--out", wiki := machine.home / "wiki")
    page = wiki / "inbox.md"

    def read(data):
        page.write_bytes(data)
        usable(machine, "import", "markdown", "--dry-run", wiki)

    yield Target([page.read_bytes()], mutation.plain, read)


@target(6)
def other_tools_notes(machine):
    files = [
        ".mehmory/global/inbox.md",
        ".codex/memories/MEMORY.md",
        ".claude/projects/a/memory/a.md",
    ]
    comment = "<!--mehmory id=0123456789abcdef src=s-1 host=codex ts=2026-08-01T09:00:00Z-->"
    samples = [
        f"# Inbox\n\n- Port is 81\\nsince May {comment}\n- See [[queue]] and [a](b.md)\n",
        f"# Task Group: Shop\napplies_to: cwd={machine.project}\n\n## User preferences\n- Tabs\n",
        "---\nname: a\ndescription: Tests: real\nmetadata:\n  type: feedback\n---\nNo mocks.\n",
    ]
    write(machine.home / ".mehmory/SCHEMA.md", "")

    def read(data):
        for name in files:
            write(machine.home / name, data.decode())
        for source in (["markdown", machine.home / ".mehmory"], ["codex"], ["claude"]):
            usable(machine, "import", *source, "--dry-run")

    yield Target([sample.encode() for sample in samples], mutation.plain, read)


@target(8)
def model_completions(machine):
    """A scripted server's words, all the way to memories."""
    found = reply(memory("Prefetch in cart.py", body="It is quicker.", files=["cart.py"]))
    (model := ModelServer().start()).choose_on(machine)

    def mutate(random, sample, other):
        answer = mutation.document(random, *encoded(found, found))
        return random.choice([answer, answer, mutation.plain(random, sample, other)])

    def read(data):
        model.usual, asked = data.decode(errors="replace"), len(model.requests)
        machine.read(Claude(machine).prompt("Why is checkout slow?").reply("An N+1 in cart.py."))
        usable(machine, "sweep", "--json")
        assert len(model.requests) > asked

    try:
        yield Target([b"<think>Hm</think>\n```json\n%b\n```" % encoded(found)[0]], mutate, read)
    finally:
        model.stop()


@target(30)
def protocol_events(machine):
    numbers = itertools.count()
    with machine.store() as store:

        def read(data):
            protocol = "ag-ui" if b"RUN_" in data else "a2a"
            about = {"agent": "app", "session": next(numbers), "protocol": protocol}
            rows = data.splitlines()
            wrapped = b",".join(b'{"id":%d,"data":%b}' % pair for pair in enumerate(rows))
            (file := machine.home / "stream").write_bytes(b"\n\ndata: ".join([b":", *rows]))
            envelope = protocol_capture.Envelope(**about, dir=str(machine.project))
            protocol_capture.take_recording(store, envelope, file, lambda size: None)
            request = b'%b,"producer":"p","events":[%b]}' % (encoded(about)[0][:-1], wrapped)
            protocol_capture.take_request(store, request, str(machine.project))

        recordings = sorted(TESTS.glob("capture/recordings/*.jsonl"))
        yield Target([file.read_bytes() for file in recordings], mutation.lines, read)


@target(100)
def synced_events(machine):
    """A body from another device must never stop the index, or what reads it."""
    golden = json.loads((TESTS / "ledger/golden/events.json").read_text("utf-8"))
    numbers = itertools.count(1)
    with machine.store() as store:

        def mutate(random, sample, other):
            kind, _, body = sample.partition(b" ")
            return kind + b" " + mutation.packed(random, body, other.partition(b" ")[2])

        def read(data):
            kind, _, packed = data.partition(b" ")
            if body := decode_body(kind.decode(), bytes(SALT_BYTES) + packed):
                store.append([Draft(body, at=(-(2**62), 0, None, 2**62)[len(data) % 4])])
            if next(numbers) % 100 == 0:
                usable(machine, "recall", "list", "--all", "--all-projects")
                usable(machine, "session", "list", "--all-projects")

        bodies = {kind: bytes.fromhex(golden[kind]["body"])[SALT_BYTES:] for kind in BODIES}
        samples = [
            b"%b %b" % (kind.encode(), body)
            for kind, body in bodies.items()
            if BODIES[kind].HANDLING.sync != "device"
        ]
        yield Target(samples, mutate, read)


@target(100)
def mcp_messages(machine):
    session, saved = furnish(machine)
    calls = {
        "memory_search": {"query": "redis", "kinds": ["lesson"], "since": "7d", "offset": 0},
        "memory_recall": {"query": "redis -up", "limit": 3},
        "memory_timeline": {"anchor": saved, "before": 1},
        "memory_get": {"id": saved, "include_payloads": True},
        "memory_save": {"kind": "todo", "title": "T", "files": ["a.py"], "supersedes": [saved]},
        "memory_retract": {"id": saved, "reason": "wrong"},
        "session_search": {"query": "redis", "by": "turn", "hint": "a=b", "session": session},
        "session_context": {"id": session, "tier": "brief", "budget": 500},
        "knowledge_search": {"query": "redis", "base": "docs"},
    }
    messages = [{"method": "initialize", "params": {"protocolVersion": "2025-06-18", "_meta": {}}}]
    messages += [
        {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
        for name, arguments in calls.items()
    ]
    with machine.store() as store:
        site = context_at(store.index, store.settings, str(machine.project))

        def call(name, arguments):
            try:
                return {"text": tools.call(store, site, server.USUAL[name], arguments).text}
            except LorelogError as error:
                return error.as_json()

        def read(data):
            offering = protocol.McpServer("", [{"name": name} for name in server.USUAL], call)
            protocol.serve(offering, io.BytesIO(data), out := io.BytesIO())
            for sent in map(json.loads, out.getvalue().splitlines()):
                assert all("id" in each for each in (sent if isinstance(sent, list) else [sent]))

        yield Target(encoded(*({"id": 1} | each for each in messages)), mutation.document, read)


@target(60)
def remote_questions(machine):
    session, _ = furnish(machine)
    only = {"since": 1, "until": 2**60, "labels": [["a", "b"]], "agent": "claude"}
    asked = [
        {"type": "search", "query": "redis", "limit": 5, "only": only},
        {"type": "newest", "limit": 5, "only": only},
        {"type": "show", "id": session, "tier": "brief"},
    ]
    place = {"name": "shop", "remotes": ["local/1"]}
    with machine.store() as store:
        read = partial(ssh.respond, store, Backend(store))
        samples = encoded(*({"question": question, "place": place} for question in asked))
        assert all("answer" in read(sample) for sample in samples)
        yield Target(samples, mutation.document, read)


@target(100)
def hook_requests(machine):
    furnish(machine)
    tool = {"tool_name": "Bash", "tool_input": {"command": "rg load_cart src"}}
    samples = [
        machine.payload("UserPromptSubmit", prompt="Why does redis fail? Since last week."),
        machine.payload("SessionStart", source="compact", transcript_path="/none/a.jsonl"),
        machine.payload("PreToolUse", **tool, agent_id="a"),
        machine.payload("PostToolUseFailure", **tool, error="Exit code 1\nKeyError: 'cart'"),
        machine.payload("PostToolUse", **tool, tool_response={"stdout": "", "stderr": "E: x"}),
        machine.payload(
            "AfterTool", **tool, tool_response={"llmContent": "Output: x\nExit Code: 1"}
        ),
    ]
    with closing(Hooks(machine)) as hooks:

        def read(data):
            for agent in (b"claude", b"gemini", b"kiro:UserPromptSubmit"):
                hooks.answer(parse_request(b"hook\0%b\0\0%b" % (agent, data))[0]).decode()

        yield Target(samples, mutation.document, read)


@target(40)
def socket_verbs(machine):
    """A real service, which must go on answering."""
    with machine.store() as store:
        question = VectorQuery(settings=store.settings.recall_search, text="redis", count=5)
    machine.wake()
    pid = control.status(machine.paths).pid

    def read(data):
        for verb in (b"nearest", b"unlock", b"hook", data[:9].partition(b"\0")[0]):
            with suppress(ConnectionError):
                request = b"%b\0%b\0\0%b" % (verb, __version__.encode(), data)
                exchange(str(machine.paths.socket), request, 20)
        assert (status := control.status(machine.paths)).answering and status.pid == pid

    try:
        yield Target([msgspec.msgpack.encode(question)], mutation.packed, read)
    finally:
        machine.stop()


@target(60)
def relay_requests(machine):
    """A real relay on loopback, which must answer each without failing."""
    ann, bob = chains.Person("ann"), chains.Person("bob")
    with Site(machine.home, quota=Quota(requests_per_minute=10**6)) as site:
        site.upload(chain := ann.pool(), ann.laptop)
        chains.write(chain, ann.laptop)
        messages = [
            wire.Append(chain.entries[-1:]),
            wire.Enrol(site.relay.issue_token(), bob.pool().entries),
            wire.CreatePool(chain.roster.pool, ann.pool(personal=False).entries),
        ]
        paths = (f"/v1/pools/{chain.roster.pool.hex()}/entries", "/v1/enrol", "/v1/pools")

        def read(data):
            signed = authorization(ann.laptop, site.relay.url, int(time.time()) + 60)
            for path in paths:
                with closing(http.client.HTTPConnection("127.0.0.1", site.relay.port)) as relay:
                    relay.request("POST", path, data, {"Authorization": signed})
                    assert relay.getresponse().status not in (401, 500)

        yield Target([msgspec.msgpack.encode(each) for each in messages], mutation.packed, read)
