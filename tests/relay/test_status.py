"""What `relay status`, `status`, `doctor` and the metrics say of a relay on its own host."""

import socket
from datetime import datetime
from pathlib import Path

import pytest

from lorelog.health import relay as relay_health
from relay import wire
from relay.server import schema
from relay.server.options import Quota
from tests.support.certificates import FILES, certify
from tests.support.chains import Person, write
from tests.support.devices import FILE_STORE, Device
from tests.support.postgres import PASSWORD
from tests.support.relays import Site, relay_process, scrape

owner, guest = Person("owner"), Person("guest")
TLS = ("--tls-cert", FILES[0], "--tls-key", FILES[1])
EXPIRY = "lorelog_certificate_expiry_timestamp_seconds"


def troubles(report):
    checks = (it for it in report["checks"] if it["name"] == "relay")
    return [f"{it['status']}: {it['summary']}" for it in checks if it["status"] != "ok"]


def test_a_machine_without_a_relay_hears_nothing_of_one(machine):
    assert machine("status")["relay"] is None
    assert "relay" not in {check["name"] for check in machine("doctor")["checks"]}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        machine.configure(remote_listen=f"127.0.0.1:{closed.getsockname()[1]}")
        found = troubles(machine("relay", "status", status=1))
    assert found == ["fail: not running", "fail: its database cannot be read"]
    assert not (machine.paths.data / "relay.db").exists()


def test_a_relay_is_found_without_its_options_and_a_stop_is_told_from_a_death(machine):
    with relay_process("--database", "elsewhere.db") as (process, started):
        found = machine("relay", "status")
        assert (found["ok"], found["running"], found["url"]) == (True, True, started["url"])
        assert found["database"] == started["database"]
        assert machine("status")["relay"] | {"ok": True} == found
        assert found["checks"] == [c for c in machine("doctor")["checks"] if c["name"] == "relay"]
        assert machine.cli("status")[1].split()[:2] == ["Relay", "running"]
        assert "0 accounts and 0 pools" in machine.cli("relay", "status")[1]
        public = machine.cli("doctor", "--report")[1]
        assert "elsewhere" not in public and started["url"] not in public
        process.terminate()
        process.wait(20)
    assert troubles(machine("doctor")) == ["warn: not running"]
    assert not machine("relay", "status", status=1)["running"]
    with relay_process():
        pass
    assert troubles(machine("doctor", status=1)) == ["fail: not running"]
    machine("uninstall", "--purge", "--yes")
    assert not machine.paths.data.exists()


def test_a_relay_that_has_lost_its_file_is_not_called_well(machine):
    with relay_process() as (_, started):
        Path(started["database"]).unlink()
        assert troubles(machine("relay", "status", status=1)) == [
            "fail: running, but not healthy",
            "fail: its database cannot be read",
        ]


def test_a_relay_runs_where_it_cannot_be_recorded(machine):
    machine.paths.served_relay.mkdir(parents=True)
    with relay_process() as (process, _):
        process.terminate()
        assert b"will not know" in process.communicate(timeout=20)[1] and process.returncode == 0


def test_a_password_is_not_recorded(machine, postgres):
    url = f"{postgres.new_database().secret}?sslmode=disable"
    with relay_process("--database", url):
        recorded = machine.paths.served_relay.read_text()
        assert PASSWORD not in recorded and "sslmode=disable" in recorded
        assert "PGPASSWORD" in machine("relay", "status", status=1)["checks"][-1]["fix"]
        machine.environment["PGPASSWORD"] = PASSWORD
        assert PASSWORD not in str(machine("relay", "status"))


@pytest.mark.parametrize(
    ("hours_left", "hours_in_all", "verdict"),
    [
        (15 * 24, 2160, []),
        (13 * 24, 2160, ["warn"]),
        (-1, 2160, ["fail"]),
        (4, 12, []),
        (1, 12, ["warn"]),
    ],
)
def test_a_certificate_that_is_overdue_for_renewal_is_reported(
    machine, hours_left, hours_in_all, verdict
):
    end = certify(hours_left, hours_in_all)
    with relay_process(*TLS):
        found = machine("relay", "status", status=len(verdict))
    assert found["running"] and datetime.fromisoformat(found["certificate_expires"]) == end
    assert [trouble[:4] for trouble in troubles(found)] == verdict


def test_the_public_origin_and_its_certificate_are_checked(machine, tmp_path):
    end = certify(48)
    machine.environment["SSL_CERT_FILE"] = str(FILES[0].absolute())
    with Site(tmp_path, tls=FILES) as front:
        machine.configure(remote_public_origin=f"https://localhost:{front.relay.port}")
        with relay_process():
            assert troubles(machine("relay", "status", status=1)) == [
                f"warn: the certificate of its public origin expires on {end:%Y-%m-%d %H:%M} UTC"
            ]
            front.relay.stop()
            assert troubles(machine("doctor")) == [
                "warn: its public origin does not answer from here"
            ]


def test_the_expiry_metric_follows_a_renewal_with_no_caller(tmp_path, sqlite_site):
    assert EXPIRY not in scrape(sqlite_site.with_metrics())
    end = certify(24)
    with Site(tmp_path, tls=FILES, metrics=("127.0.0.1", 0)) as site:
        assert scrape(site.relay.metrics_url)[EXPIRY] == end.timestamp()
        renewed = certify(2000)
        assert scrape(site.relay.metrics_url)[EXPIRY] == renewed.timestamp()


def test_quota_use_and_catch_up_are_reported(machine, site):
    def relay(*words, status=0):
        named = getattr(site.database, "secret", site.database)
        return machine("relay", *words, "--database", named, status=status)

    metrics, small, large = site.with_metrics(), guest.pool(), owner.pool()
    machine.configure(remote_listen=f"127.0.0.1:{site.relay.port}")
    assert scrape(metrics)["lorelog_highest_quota_use_ratio"] == 0
    write(large, owner.laptop, "x" * 20_000)
    site.upload(small, guest.laptop), site.upload(large, owner.laptop)
    less, more = (sum(map(wire.size_of, chain.entries)) for chain in (small, large))
    site.relay.set_quota(Quota(account_bytes=more * 2))
    samples = scrape(metrics)
    assert (samples["lorelog_accounts"], samples["lorelog_stored_bytes"]) == (2, less + more)
    assert samples["lorelog_highest_quota_use_ratio"] == 0.5
    assert samples["lorelog_nearly_full_accounts"] == 0
    usage = relay("status")["usage"]
    assert (usage["pools"], usage["entries"]) == (2, len(small.entries + large.entries))

    relay("accounts", "quota", small.roster.pool.hex(), "--bytes", less)
    relay("catch-up", "on")
    samples = scrape(metrics)
    assert samples["lorelog_highest_quota_use_ratio"] == 1
    assert samples["lorelog_nearly_full_accounts"] == 1
    catching_up, full = troubles(relay("status", status=1))
    assert "catching up since" in catching_up and full == "warn: 1 account at 90% of quota or more"


def test_a_full_disk_is_reported_and_a_look_migrates_nothing(machine, sqlite_site, monkeypatch):
    machine.configure(remote_listen=f"127.0.0.1:{sqlite_site.relay.port}")
    look = ("relay", "status", "--database", sqlite_site.database)
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "ALTER TABLE tokens ADD x TEXT"))
        newer.setattr(schema, "VERSION", schema.VERSION + 1)
        assert machine(*look)["ok"]
    monkeypatch.setattr(relay_health, "LEAST_FREE_BYTES", 1 << 62)
    [trouble] = troubles(machine(*look, status=1))
    assert trouble.startswith("warn: its disk has")


def test_a_relay_inside_the_service_is_reported_too(tmp_path):
    device = Device(tmp_path / "desktop")
    try:
        device("identity", "init", *FILE_STORE, "--kit", device.new_file())
        device("sync", "host", "--listen", "127.0.0.1:0", "--yes")
        found = device("relay", "status")
        assert found["running"] and found["usage"]["accounts"] == 1
    finally:
        device.stop()
    assert "serve local" in device("relay", "status", status=1)["checks"][0]["fix"]
