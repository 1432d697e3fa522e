import json
from contextlib import closing

import apsw
import msgspec
import pytest

import lorelog
from ledger.files import FileLock
from lorelog.config import loading
from lorelog.wiki import manifest
from tests.release import keepsakes
from tests.support.devices import Device
from tests.support.other_tools import contents
from tests.support.relays import Site
from tests.support.teams import meet

ARCHIVES = sorted(keepsakes.KEPT.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def printed(request, tmp_path):
    return keepsakes.unpack(request.param, tmp_path)


@pytest.fixture
def laptop(printed, tmp_path):
    laptop = Device(tmp_path / "laptop")
    yield laptop
    laptop.stop()


def as_far_as(then, now):
    """`now`, without the fields that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(value, now[key]) for key, value in then.items() if key in now}
    if isinstance(then, list) and isinstance(now, list | tuple) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


def test_this_version_has_been_kept():
    assert f"{lorelog.__version__}.tar.xz" in [archive.name for archive in ARCHIVES]


def test_a_store_opens_whole_as_it_is_and_after_a_rebuild(laptop, printed):
    assert len(printed["memories"]) > 15 and len(printed["turns"]) > 3
    assert as_far_as(printed, keepsakes.printed_by(laptop)) == printed
    assert laptop("status")["unknown_events"] == 0
    assert laptop("status")["disk"]["retention_days"] == 90
    laptop("rebuild")
    assert as_far_as(printed, keepsakes.printed_by(laptop)) == printed
    banned = laptop.save("The password was hunter-two-secret")
    assert "hunter" not in laptop("recall", "get", banned)["title"]


def test_every_setting_still_loads_and_keeps_its_value(printed, tmp_path):
    file = tmp_path / "every-setting.json"
    written, loaded = json.loads(file.read_text()), msgspec.to_builtins(loading.load(file, {}))
    assert as_far_as(written, loaded) == written


def test_a_backup_restores_on_a_new_machine(printed, tmp_path):
    machine = Device(tmp_path / "new")
    machine("ledger", "restore", tmp_path / "backup.db", "--yes")
    assert machine.view().keys() == printed["memories"].keys()


def test_an_unedited_wiki_changes_nothing(laptop, tmp_path):
    events = laptop("status")["events"]
    assert laptop("import", "markdown", tmp_path / "wiki")["errors"] == []
    assert laptop("status")["events"] == events


@pytest.fixture
def relay_port(tmp_path_factory):
    """Every archive's devices know their relay by this port, so the workers take turns at it."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "kept-relay.lock", patience=120):
        yield keepsakes.RELAY_PORT


def test_the_relay_serves_its_devices_and_the_kit_recovers(relay_port, laptop, printed, tmp_path):
    with Site(tmp_path / "relay", port=relay_port):
        spare = Device(tmp_path / "spare")
        spare(*spare.recovering(tmp_path / "kit.txt"))
        fresh = laptop.save("Written by a later version")
        meet(laptop, spare)
    synced = {id for id, memory in printed["memories"].items() if memory["scope"] != "device"}
    assert any(memory["shared_by"] for memory in printed["memories"].values())
    assert spare.view().keys() == synced | {fresh}
    spare.assert_sound()


def raise_version(path, sql="PRAGMA user_version = 999"):
    with closing(apsw.Connection(str(path))) as database:
        database.execute(sql).fetchall()


def rewrite(path, **fields):
    first, *rest = path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]
    path.write_text("\n".join([json.dumps(json.loads(first) | fields), *rest]))


NEWER = {
    "laptop/lorelog/data/ledger.db": (raise_version, "recall save --title T"),
    "backup.db": (raise_version, "ledger restore {} --yes"),
    "relay/relay.db": (raise_version, "relay accounts list --database {}"),
    "laptop/lorelog/data/keys/identity.json": (
        lambda path: rewrite(path, version=999, device={"of": "another shape"}),
        "identity show",
    ),
    f"wiki/{manifest.NAME}": (lambda path: rewrite(path, format=999), "import markdown {.parent}"),
}


@pytest.mark.parametrize("name", NEWER)
def test_a_newer_format_is_refused_by_name_and_left_untouched(laptop, tmp_path, name):
    (change, command), path = NEWER[name], tmp_path / name
    laptop("status")
    change(path)
    before = contents(path.parent)
    error = laptop.error(*command.format(path).split())
    assert error["code"] in ("newer_format", "upgrade_needed") and "Upgrade" in error["hint"]
    assert str(path.parent) in error["message"]
    assert {file: file.read_bytes() for file in before} == before
