"""What a release stored: a device's data and settings, its wiki, its relay and its recovery kit.

Each is an archive in `kept/`, with what that release printed about it. Its keys protect nothing.
"""

import json
import shutil
import tarfile
from pathlib import Path

import msgspec

from tests.support.devices import Device

KEPT = Path(__file__).with_name("kept")
RELAY_PORT = 27_792
"""The devices know their relay by it. It is below the ports that systems hand out."""

_NOT_KEPT = shutil.ignore_patterns("*.lock", "hook*", "__pycache__", "logs", "spool")


def gather(office, folder):
    shutil.copytree(office.ana.home / "lorelog", folder / "laptop/lorelog", ignore=_NOT_KEPT)
    shutil.copytree(office.ana.home / "wiki", folder / "wiki")
    shutil.copytree(office.snapshot_relay(), folder / "relay")
    shutil.copy(office.kit, folder)
    with office.ana.store() as store:
        (folder / "every-setting.json").write_bytes(msgspec.json.encode(store.settings))
    office.ana("ledger", "backup", folder / "backup.db")


def pack(folder, archive):
    """The folder in which the files were made must be gone, as it will be for every reader."""

    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    trial = shutil.copytree(folder, folder.with_name("trial"))
    (folder / "printed.json").write_text(json.dumps(printed_by(Device(trial / "laptop"))))
    with tarfile.open(archive, "x:xz") as file:
        for path in sorted(folder.iterdir()):
            file.add(path, path.name, filter=anonymous)


def unpack(archive, folder):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="tar")
    return json.loads((folder / "printed.json").read_text())


def printed_by(device):
    """All that a person could lose."""
    memories = device("recall", "list", "--all", "--all-projects", "--limit", 999)["memories"]
    sessions = device("session", "list", "--all-projects")["sessions"]
    return {
        "memories": {m["id"]: device("recall", "get", m["id"], "--payloads") for m in memories},
        "turns": {
            s["id"]: device("session", "show", s["id"], "--tier", "raw")["turns"] for s in sessions
        },
        "hints": {s["id"]: [s["hints"], s["tags"]] for s in sessions},
        "projects": device("project", "list")["projects"],
        "pools": [(p["id"], p["name"], p["role"]) for p in device("pool", "list")["pools"]],
        "members": device("member", "list")["members"],
        "devices": [(each["id"], each["name"]) for each in device("device", "list")["devices"]],
        "verified": {key: device("ledger", "verify")[key] for key in ("ok", "events")},
    }
