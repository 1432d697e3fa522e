"""`serve remote` and `relay token`, as processes."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from identity.codes import decode_token
from lorelog.cli.main import run
from relay.client.transport import Transport
from relay.server.certificates import make_certificate
from tests.support.chains import Person, head, write
from tests.support.relays import await_polls, relay_process

owner = Person("owner")


def error_of(capsys, *arguments):
    assert run([*arguments, "--json"]) != 0
    return json.loads(capsys.readouterr().out)["error"]


@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
def test_a_relay_keeps_what_it_acknowledged_and_stops_cleanly(scratch_home, secure):
    pin = make_certificate(Path("c.pem"), Path("k.pem")) if secure else None
    options = ["--tls-cert", "c.pem", "--tls-key", "k.pem"] if secure else []
    chain = owner.pool()
    write(chain, owner.laptop, "x" * 250_000)  # Many TLS records.
    write(chain, owner.laptop, "a marker")
    with relay_process(*options) as (_, started):
        assert started["pin"] == (pin and pin.hex())
        assert run(["relay", "token", "--out", "token.txt"]) == 0
        with Transport(started["url"], owner.laptop, pin) as client:
            client.enrol(decode_token(Path("token.txt").read_text()), chain.entries)

    with (
        relay_process(*options, "--metrics", "127.0.0.1:0") as (process, started),
        Transport(started["url"], owner.laptop, pin) as client,
        ThreadPoolExecutor() as threads,
    ):
        assert client.entries(chain.roster.pool).entries == chain.entries
        poll = threads.submit(client.entries, chain.roster.pool, head(chain), 50)
        await_polls(started["metrics"], 1)
        process.send_signal(signal.SIGTERM)
        assert poll.result(20).head == head(chain)
        assert process.communicate(timeout=20) == (b"", b"")
        assert process.returncode == 0
    stored = Path(started["database"]).read_bytes()
    assert chain.entries[-1].payload in stored and b"a marker" not in stored


def test_a_token_file_is_private_and_never_overwritten(capsys):
    file = Path("token.txt")
    assert run(["relay", "token", "--out", str(file), "--database", "state/relay.db"]) == 0
    assert file.read_text().strip() not in capsys.readouterr().out
    assert file.stat().st_mode & 0o777 == 0o600
    before = file.read_text()
    assert error_of(capsys, "relay", "token", "--out", str(file))["code"] == "exists"
    assert file.read_text() == before


def test_a_database_that_cannot_be_used_is_refused_and_leaves_no_token(capsys, scratch_home):
    assert (
        run(["recall", "save", "--kind", "lesson", "--title", "T", "--body", "B", "--global"]) == 0
    )
    capsys.readouterr()
    for database, code in [
        ("mysql://me:secret@localhost/relay", "unsupported_database"),
        ("host=localhost password=secret", "unsupported_database"),
        ("postgresql://me:secret@1@localhost/relay", "invalid_database_url"),
        ("postgresql://me:secret/1@localhost/relay", "invalid_database_url"),
        ("postgresql://localhost:secret/relay", "invalid_database_url"),
        (str(scratch_home / "lorelog/data/ledger.db"), "not_a_relay_database"),
    ]:
        error = error_of(capsys, "relay", "token", "--out", "token.txt", "--database", database)
        assert error["code"] == code and "secret" not in error["message"]
    assert not Path("token.txt").exists()


def test_a_certificate_without_its_key_is_a_usage_mistake(capsys):
    assert error_of(capsys, "serve", "remote", "--tls-cert", "c.pem")["code"] == "usage"


def test_other_commands_do_not_pay_for_the_relay():
    script = "import sys, lorelog.cli.serve, lorelog.cli.relay; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "lorelog.cli.serve_remote" in modules and "aiohttp" not in modules
