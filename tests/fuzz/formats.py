"""Targets that read what programs write."""

import base64
import hashlib
import json
import textwrap
from contextlib import closing, suppress
from pathlib import Path

import apsw
import msgspec

from identity import codes
from identity.entries import decode_entry, entry_hash
from identity.roster import EMPTY
from identity.rules import Authentic, apply_authentic, no_events
from ledger.blocks import zstd
from ledger.errors import LorelogError
from ledger.verify import verify
from lorelog.agents.registry import format_of
from lorelog.agents.transcript import TranscriptContext
from lorelog.config import loading
from lorelog.config.settings import Settings
from lorelog.extract import model_reply
from lorelog.extract.filter import rules_file
from lorelog.extract.filter.matching import verdict_on
from lorelog.fileedit import toml_editor
from lorelog.fileedit.drafts import FileDraft
from lorelog.fileedit.json_editor import JsonText
from lorelog.git import checkout
from lorelog.redaction.redactor import Redactor
from lorelog.sync import code_files
from lorelog.text.jsonl import UnreadableRecord
from relay.authentication import authenticate, authorization
from tests.fuzz import mutation
from tests.fuzz.running import Target, target
from tests.identity.test_golden import ENTRIES, golden
from tests.support.agents import SESSIONS
from tests.support.chains import Person, replay
from tests.support.transcripts import Claude, fix_the_tests

TESTS = Path(__file__).parents[1]


def encoded(*values):
    return [json.dumps(value).encode() for value in values]


def draft_of(path, data):
    path.write_bytes(data)
    return FileDraft(path)


def transcripts_of(agent):
    """A recorded session and a scripted one, as the agent's storage gives them to its parser."""

    def generator(machine):
        fix_the_tests(scripted := SESSIONS[agent](machine))
        format = format_of(agent)
        paths = [scripted.path, *sorted(TESTS.glob(f"agents/samples/{agent}/*.jsonl"))]
        for dump in sorted(TESTS.glob(f"agents/samples/{agent}/*.sql")):
            with closing(apsw.Connection(file := f"{machine.home}/{dump.stem}.db")) as database:
                database.execute(dump.read_text("utf-8")).fetchall()
            paths += [Path(found.path) for found in format.storage.found_in(file)]

        def read(data):
            parser = format.parser(TranscriptContext("session", "/code"), b"")
            for line in data.splitlines():
                with suppress(UnreadableRecord):
                    for record in parser.feed(line):
                        msgspec.msgpack.encode(
                            (record.text, record.call, record.context, record.at)
                        )
            format.parser(parser.context, parser.memo)

        read_in = ([line.data.strip() for line in format.storage.lines(p, 0)] for p in paths)
        yield Target([b"\n".join(rows) for rows in read_in], mutation.lines, read)

    generator.__name__ = f"{agent}_transcripts"
    return generator


for agent in SESSIONS:
    target(25)(transcripts_of(agent))


@target(150)
def settings(machine):
    def read(data):
        (file := machine.home / "config.json").write_bytes(data)
        loaded = loading.load(file, {})
        assert loading.convert(json.loads(msgspec.json.encode(loaded)), "again") == loaded
        Redactor(loaded.redaction.patterns, loaded.redaction.allow)

    usual = json.loads(msgspec.json.encode(Settings()))
    chosen = [
        {"redaction": {"patterns": ["(?P<secret>acme_\\w{8,20})"], "allow": ["a+"]}},
        {"provider": {"kind": "openai", "openai": {"base_url": "http://[::1]:1/v1", "model": "m"}}},
    ]
    yield Target(encoded(*chosen, *({n: usual[n]} for n in usual)), mutation.document, read)


@target(100)
def variables(machine):
    def read(text):
        name, _, value = text.decode().replace("\0", "").partition("=")  # No variable holds a NUL.
        loading.overridden(Settings(), {name: value})

    values = dict(loading.keys(Settings()))
    spelled = {name: msgspec.json.encode(values[key]) for name, key in loading.variables().items()}
    samples = [b"%b=%b" % (name.encode(), value.strip(b'"')) for name, value in spelled.items()]

    def mutate(random, sample, other):
        name, _, value = sample.partition(b"=")
        return name + b"=" + mutation.plain(random, value, other.partition(b"=")[2])

    yield Target(samples, mutate, read)


@target(100)
def filter_rules(machine):
    def read(data):
        (file := machine.home / "rules.json").write_bytes(data)
        verdict_on("[bot] é hello", "prompt", rules_file.load(file).rules)

    rule = {"name": "bot", "pattern": r"\[(bot|ci)\] ", "on": ["prompt"], "closing": "o"}
    yield Target(encoded({"rules": [rule], "disable": ["bot"]}), mutation.document, read)


@target(300)
def json_editing(machine):
    """What is added can be read, and taking it out gives the same bytes."""

    def read(data):
        draft = draft_of(machine.home / "settings.json", data)
        draft.allows_comments = True
        keys = ("hooks", "ours", "list")
        JsonText(draft).append(keys, {"command": "é"})
        assert JsonText(draft).peek(keys) == [{"command": "é"}]
        JsonText(draft).remove((*keys, 0))
        assert draft.after == data

    def mutate(random, sample, other):
        noted = (b" /* a */ ", b" // b\n", b"\r\n", b"\t")
        at = random.choice([n + 1 for n, byte in enumerate(sample) if byte in b"{[,:}]"])
        commented = sample[:at] + random.choice(noted) + sample[at:]
        return random.choice([commented, mutation.document(random, sample, other)])

    values = [{"model": "x//y", "hooks": {"Stop": [{"hooks": []}]}, "env": {}}, {"hooks": {}}, {}]
    samples = [json.dumps(value, indent=step).encode() for value in values for step in (2, None)]
    yield Target(samples, mutate, read)


@target(150)
def toml_editing(machine):
    def read(data):
        draft = draft_of(machine.home / "config.toml", data)
        toml_editor.get_table(draft, "mcp_servers", "ours")
        toml_editor.put_table(draft, "mcp_servers", "ours", {"command": "é"})
        assert toml_editor.get_table(draft, "mcp_servers", "ours") == {"command": "é"}
        toml_editor.put_table(draft, "mcp_servers", "ours", None)
        assert draft.after == data

    samples = [
        b'model = "m" # mine\nnote = """\n[a]\n"""\n\n[mcp_servers.docs]\nargs = [\n  "x",\n]\n',
        b"mcp_servers = { docs = { command = 'x' } }\n\n[[skills]]\n'a.b' = 2026-10-01\n",
        b'mcp_servers.docs.command = "x"\n[projects."/code/shop"]\ntrust_level = "trusted"',
    ]
    yield Target(samples, mutation.plain, read)


@target(150)
def codes_and_kits(machine):
    """A damaged code is never taken for another."""
    code = codes.decode_code(golden("code")["text"], "member")
    kit = msgspec.structs.replace(code, kind="kit")

    def read(data):
        (file := machine.home / "kit.txt").write_bytes(data)
        assert code_files.open_kit(file, str) == kit

    texts = (code_files.kit_text(kit, None), "\n> ".join(textwrap.wrap(codes.encode_code(kit))))
    yield Target([text.encode() for text in texts], mutation.plain, read)


@target(150)
def code_contents(machine):
    """With a checksum that fits, as another program could make."""

    def read(data):
        letters = base64.b32encode(data + hashlib.sha256(data).digest()[:4]).decode().rstrip("=")
        with suppress(LorelogError):
            codes.decode_token(f"lorelog-token-{letters}")
        code = codes.decode_code(f"lorelog-device-{letters}", "device")
        assert codes.decode_code(codes.encode_code(code), "device") == code

    fields = ([1, "https://relay.example.com", *[bytes(range(32))] * 4], [1, bytes(32)])
    yield Target([msgspec.msgpack.encode(each) for each in fields], mutation.packed, read)


@target(300)
def chain_entries(machine):
    """As if signed after the damage, so that the rules are reached."""
    rosters = list(replay(ENTRIES))
    rosters.insert(0, EMPTY)

    def read(data):
        entry = decode_entry(data)
        roster = rosters[entry.seq % len(rosters)]
        apply_authentic(roster, Authentic(entry, entry_hash(data)), no_events)

    yield Target([signed.entry for signed in ENTRIES], mutation.packed, read)


@target(100)
def relay_headers(machine):
    def read(data):
        authenticate(f"{scheme} {base64.b64encode(data).decode()}", 1, lambda origin: True)

    scheme, packed = authorization(Person("ann").laptop, "https://example.com", 60).split()
    yield Target([base64.b64decode(packed)], mutation.packed, read)


@target(100)
def ledger_blocks(machine):
    """A block that decompresses, whatever it then holds. Only the one that was written verifies."""
    machine.read(fix_the_tests(Claude(machine)))
    with machine.store() as store:
        ledger = store.ledger
        intact = zstd.decompress(ledger.database.value("SELECT records FROM blocks"))
        events = {event.id: event for event in ledger.read()}

        def read(data):
            ledger.database.execute("UPDATE blocks SET records = ?", (zstd.compress(data),))
            found = {event.id: event for event in ledger.read()}
            assert found.items() <= events.items()
            assert found == events or not verify(ledger.database).ok

        yield Target([intact], mutation.raw, read)


@target(150)
def model_replies(machine):
    def read(data):
        model_reply.checked(data, 1, {"n1"})

    note = {"kind": "lesson", "line": "T", "why": "B", "turns": [1], "files": ["a.py"]}
    seen = [{"note": "n1", "turns": [1]}]
    reply = {"notes": [note | {"replaces": ["n1"]}], "seen": seen, "drop": seen}
    samples = encoded(reply | {"summary": {"purpose": "T", "outcome": "B"}})
    yield Target(samples, mutation.document, read)


@target(60)
def git_files(machine):
    top = machine.repository("repository", "git@example.com:team/shop.git")
    machine.git(top, "checkout", "-qb", "topic")
    machine.git(top, "pack-refs", "--all")
    names = ("HEAD", "config", "packed-refs", "logs/HEAD")
    intact = {name: (top / ".git" / name).read_bytes() for name in names} | {"commondir": b""}

    def read(data):
        for name, content in intact.items():
            (top / ".git" / name).write_bytes(data)
            found = checkout.checkout_of(str(top))
            checkout.head_of(found), checkout.history_of(found), checkout.trunks_of(found)
            checkout.last_tip_of(found, "main"), checkout.was_merged_here(found, "topic")
            (top / ".git" / name).write_bytes(content)
        (machine.project / ".git").write_bytes(data)
        checkout.head_of(checkout.checkout_of(str(machine.project)))

    yield Target([*intact.values(), b"gitdir: ../repository/.git\n"], mutation.plain, read)
