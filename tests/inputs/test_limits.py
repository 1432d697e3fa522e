"""The table of limits is true, and input past a limit is refused with little memory and time."""

import gzip
import http.client
import json
import re
import resource
import subprocess
import time
import zlib
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import apsw
import pytest

from identity import codes
from ledger import blocks, rows
from lorelog import hook
from lorelog.agents import decoding
from lorelog.app import protocol_capture
from lorelog.capture import text_cleaning
from lorelog.capture.protocols import dedupe, forwarding
from lorelog.client import control
from lorelog.config import loading
from lorelog.config.settings import Settings
from lorelog.embedding import servers
from lorelog.erasure import text_matching
from lorelog.extract.filter import rules_file
from lorelog.fileedit import drafts, toml_editor
from lorelog.git import ignore_files
from lorelog.importers import claude_mem, databases, files
from lorelog.knowledge import bases, indexing
from lorelog.llm import openai
from lorelog.memory import status, validation
from lorelog.recall import query_syntax
from lorelog.sessions import annotations, ssh
from lorelog.sync import passphrases, served_relay
from lorelog.text import jsonl
from lorelog.wiki import reader
from projections import pools as names
from relay import wire
from relay.authentication import authorization
from relay.server import certificates, lifecycle, pools, routes
from tests.support.chains import Person
from tests.support.machine import LORELOG, eventually
from tests.support.relays import relay_process

USUAL = Settings()
IN_THE_CODE = {
    "A line of a transcript": jsonl.LONGEST_LINE,
    "A Gemini CLI chat": decoding.LARGEST_DOCUMENT,
    "A captured message": text_cleaning.LONGEST_MESSAGE,
    "A captured tool's": text_cleaning.LONGEST_TOOL_TEXT,
    "A hook's payload": hook.KEPT_BYTES,
    "An A2A or AG-UI request": protocol_capture.LARGEST_REQUEST,
    "Its agent": protocol_capture.LONGEST_NAME,
    "Events that wait": forwarding.MOST_WAITING_BYTES,
    "Versions of one": dedupe.MOST_VERSIONS,
    "A hint or": annotations.LONGEST_HINT,
    "A tag": annotations.LONGEST_TAG,
    "Hints and tags": annotations.MOST_LABELS,
    "A question over SSH": ssh.LONGEST_REQUEST,
    "Its answer": ssh.LARGEST_ANSWER,
    "A title": validation.LONGEST_TITLE,
    "A body": validation.LONGEST_BODY,
    "Files that a memory": validation.MOST_FILES,
    "A reason": status.LONGEST_REASON,
    "A query": query_syntax.LONGEST,
    "Its words": query_syntax.MOST_WORDS,
    "Text to erase": text_matching.LONGEST_TEXT,
    "A wiki's page": reader.LARGEST_PAGE,
    "A note in": files.LARGEST_FILE,
    "A text in another": databases.LONGEST_TEXT,
    "An ID in": databases.LONGEST_NAME,
    "claude-mem's": claude_mem.MOST_SESSION_BYTES,
    "A reply of a model": USUAL.provider.openai.max_output_bytes,
    "A reply of an embedding": servers.MOST_BYTES,
    "A compressed event": rows.LARGEST_COMPRESSED,
    "A block of captures": blocks.LARGEST_BLOCK,
    "Files": indexing.MOST_FILES,
    "One file": USUAL.knowledge.max_file_bytes,
    "Patterns to": bases.MOST_PATTERNS,
    "A description": bases.LONGEST_DESCRIPTION,
    "An ignore file": ignore_files.LARGEST_FILE,
    "`config.json`": loading.MOST_BYTES,
    "The filter's rules": rules_file.MOST_RULES,
    "Their patterns": rules_file.MOST_INSTRUCTIONS,
    "A file of an agent's": drafts.LARGEST_FILE,
    "Nesting in TOML": toml_editor.DEEPEST,
    "Nesting in JSON": 900,
    "A file with a kit": codes.MOST_TEXT,
    "A passphrase file": passphrases.MOST_BYTES,
    "An API key's": openai.LARGEST_KEY_FILE,
    "A file with a database's": served_relay.MOST_URL_BYTES,
    "A certificate": certificates.LARGEST_FILE,
    "The name of": names.LONGEST_NAME,
    "A payload": wire.MOST_PAYLOAD_BYTES,
    "An entry": wire.MOST_ENTRY_BYTES,
    "A batch": (wire.MOST_BATCH_ENTRIES, wire.MOST_BATCH_BYTES),
    "A page": (wire.MOST_PAGE_ENTRIES, wire.MOST_BATCH_BYTES),
    "Devices in": wire.MOST_DEVICES,
    "Bodies on": routes.MOST_UPLOADING_BYTES,
    "Sending one": routes.BODY_SECONDS,
    "A long poll": wire.MOST_WAIT_SECONDS,
    "A connection that": lifecycle.SILENT_SECONDS,
    "Batches from": pools.UPKEEP_PER_MINUTE,
    "Requests from": USUAL.relay_quota.requests_per_minute,
    "Connections,": USUAL.relay_quota.connections,
    "Connections from": USUAL.relay_quota.connections_per_address,
    "An account's bytes": USUAL.relay_quota.account_bytes,
    "An account's pools": USUAL.relay_quota.account_pools,
    "Members' accounts": USUAL.relay_quota.account_members,
}
UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def test_the_table_of_limits_has_the_figures_of_the_code():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| ([^|]+) \| ([^|]*\d[^|]*) \|", page)
    for (input, limit), (start, expected) in zip(rows, IN_THE_CODE.items(), strict=True):
        figures = re.findall(r"(\d[\d,]*) ?([KMG]iB|)", limit)
        stated = tuple(int(digits.replace(",", "")) * UNITS[unit] for digits, unit in figures)
        assert input.startswith(start)
        assert stated == (expected if isinstance(expected, tuple) else (expected,)), input


def test_json_may_be_nested_as_deeply_as_the_table_says(machine):
    depth = IN_THE_CODE["Nesting in JSON"]
    line = f'{{"kind": "todo", "title": "T", "other": {"[" * depth}{"]" * depth}}}'
    (machine.project / "deep.jsonl").write_text(line)
    assert "1 memory" in capped(machine, "lorelog import jsonl deep.jsonl")


def cap():
    """Most inputs below are endless, or larger than this much memory."""
    resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def capped(machine, script):
    """All that a shell script printed."""
    tools = f"""lorelog() {{ '{LORELOG}' "$@"; }}
        many() {{ yes -- "$2" | head -n "$1" | tr -d '\\n'; }}
        huge() {{ mkdir -p $(dirname $1); dd of=$1 bs=1048576 seek=${{2:-500}} count=0 2>&-; }}
        set_up() {{ echo "$1" > '{machine.paths.config_file}'; }}
    """
    machine.configure()
    return subprocess.run(
        ["sh", "-c", tools + script],
        cwd=machine.project,
        env=machine.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=cap,
        timeout=120,
    ).stdout.decode()


SAVE = "lorelog recall save --kind todo"
ADD = "lorelog knowledge add --path ."
RULES = '"$LORELOG_HOME/config/event-filter-rules.json"'
ENDLESS_SSH = '{"sessions": {"ssh": ["sh", "-c", "cat /dev/zero"], "remote_seconds": 100}}'
PAST_A_LIMIT = [
    ("huge a.jsonl 33; lorelog import jsonl a.jsonl", "longer than 32 MiB"),
    ("many 200000 '{\"a\":' > a.jsonl; lorelog import jsonl a.jsonl", "nested too deeply"),
    ("mkfifo a.jsonl; lorelog import jsonl a.jsonl", "not a regular file"),
    ("head -c 34000000 /dev/zero | lorelog mcp", "longer than 32 MiB"),
    ("huge session-a.json; lorelog gemini import session-a.json", "larger than 256 MiB"),
    ("lorelog capture protocol < /dev/zero", "larger than 16 MiB"),
    ("lorelog session annotate a --note-stdin < /dev/zero", "larger than 8 KiB"),
    ("lorelog session answer < /dev/zero", "larger than 1,048,576 bytes"),
    (f"set_up '{ENDLESS_SSH}'; lorelog session list --remote lab", "larger than 64 MiB"),
    (f'{SAVE} --title "$(many 1001 a)"', "longer than 1,000 characters"),
    ('lorelog recall search "$(many 16385 a)"', "longer than 16,384 characters"),
    ("lorelog erase --text-file - < /dev/zero", "Standard input is larger than"),
    ("huge a.md; lorelog import markdown a.md", "larger than 67,108,864 bytes"),
    ("huge notes/a.md; lorelog import markdown notes", "larger than 1,048,576 bytes"),
    (f"huge a.md; {ADD} docs --wait; lorelog knowledge status docs", "too large"),
    (f"huge .gitignore; {ADD} docs --wait", ".gitignore is larger than 1,048,576 bytes"),
    ("lorelog --config /dev/zero config validate", "larger than 1,048,576 bytes"),
    ('set_up "$(many 100000 [)"; lorelog config validate', "nested too deeply"),
    (f"huge {RULES}; lorelog rules check", "larger than 1,048,576 bytes"),
    ("lorelog rules explain < /dev/zero", "larger than 1,048,576 bytes"),
    ("huge ~/.claude/settings.json; lorelog claude install --yes", "larger than 256 MiB"),
    (
        'mkdir ~/.codex; echo "$(many 2000 a.)a = 1" > ~/.codex/config.toml;'
        "lorelog codex install --yes",
        "nested more than 100 levels",
    ),
    ("lorelog identity recover --kit - < /dev/zero", "Standard input is larger than"),
    (
        "lorelog identity init --key-store file --kit-passphrase-file /dev/zero",
        "larger than 16,384 bytes",
    ),
    (
        """set_up '{"remote_database_file": "/dev/zero"}'; lorelog relay accounts list""",
        "larger than 8,192 bytes",
    ),
    (
        "lorelog serve remote --listen 127.0.0.1:0 --tls-cert /dev/zero --tls-key /dev/zero",
        "larger than 1,048,576 bytes",
    ),
]


@pytest.mark.parametrize(("script", "cause"), PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_by_name_under_a_cap(machine, script, cause):
    assert cause in " ".join(capped(machine, script).split())


def test_a_hook_with_endless_input_ends_well_under_a_cap(machine):
    assert capped(machine, f"{machine.hook_command()} < /dev/zero; echo $?") == "0\n"


def test_an_event_that_inflates_past_the_limit_is_damaged_under_a_cap(machine):
    machine.save("Large", "x" * 2_000)
    machine("ledger", "backup", backup := machine.project / "backup.db")
    packer = zlib.compressobj(1)
    start = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    more = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    with closing(apsw.Connection(str(backup))) as file:
        file.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
        file.execute("UPDATE events SET body = ? WHERE compressed", (start + more * 1_000,))
    assert "cannot be decompressed" in capped(machine, "lorelog ledger verify --file backup.db")


def post(url, body, **headers):
    place = urlsplit(url)
    with closing(http.client.HTTPConnection(place.hostname, place.port, timeout=60)) as server:
        server.request("POST", place.path, body, headers)
        return json.loads(server.getresponse().read())["error"]["code"]


BOMB = gzip.compress(bytes(1 << 20)) * 500
ENDLESS, PACKED = {"Content-Length": str(1 << 40)}, {"Content-Encoding": "gzip"}


def test_a_relay_refuses_bodies_past_its_limits_under_a_cap(machine):
    with relay_process(env=machine.environment, preexec_fn=cap) as (_, relay):
        url = relay["url"]
        signed = {"Authorization": authorization(Person("ann").laptop, url, int(time.time()) + 600)}
        url += "/v1/enrol"
        assert post(url, b"", **signed, **ENDLESS) == "too_large"
        assert post(url, BOMB, **signed, **PACKED) == "malformed_request"
        assert post(url, b"\x81\xa1a" * 500_000, **signed) == "malformed_request"
        assert post(url, b"\x81\xa7entries\xdd\xff\xff\xff\xff", **signed) == "malformed_request"


def test_the_service_refuses_bodies_past_its_limits_under_a_cap(machine):
    machine.configure(local_listen="127.0.0.1:0")
    with machine.start("serve", "local", preexec_fn=cap) as service:
        try:
            eventually(lambda: control.status(machine.paths).url)
            endpoint = machine("capture", "endpoint")
            url, token = endpoint["url"], Path(endpoint["token_file"]).read_text().strip()
            ours = {"Authorization": f"Bearer {token}"}
            assert post(url, b"", **ours, **ENDLESS) == "too_large"
            assert post(url, BOMB, **ours, **PACKED) == "too_large"
            assert post(url, b'{"a":' * 500_000, **ours) == "invalid_request"
        finally:
            service.kill()
