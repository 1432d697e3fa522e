import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lorelog.health import locks
from lorelog.system import mounts
from tests.support.parts import require

# Each makes the C library behave as a faulty file system would have it.
BROKEN = {
    "a file lock does not": "int flock(int file, int how) { return 0; }",
    "a byte-range lock does not": """
        int fcntl64(int file, int what, long argument) {
            return what == 6 /* F_SETLK */ ? 0 : syscall(SYS_fcntl, file, what, argument);
        }
        int fcntl(int file, int what, long argument) { return fcntl64(file, what, argument); }""",
    "do not share the memory": """
        long mmap64(long at, long size, int access, int flags, int file, long offset) {
            flags = flags == 1 /* MAP_SHARED */ ? 2 /* MAP_PRIVATE */ : flags;
            return syscall(SYS_mmap, at, size, access, flags, file, offset);
        }
        long mmap(long a, long b, int c, int d, int e, long f) { return mmap64(a, b, c, d, e, f); }
        """,
}


def findings(machine):
    return [(check.status, check.summary) for check in locks.check_locks(machine.paths)]


def test_a_local_disk_passes_and_the_probe_leaves_nothing(machine):
    assert findings(machine) == [("ok", "they hold between processes")]
    assert list(machine.paths.data.iterdir()) == []


@pytest.mark.parametrize("fault", BROKEN)
def test_the_probe_finds_locks_or_shared_memory_that_do_not_work(machine, tmp_path, fault):
    require(sys.platform == "linux" and shutil.which("cc"), "needs Linux and a C compiler")
    source = f"#include <sys/syscall.h>\nlong syscall(long, ...);\n{BROKEN[fault]}"
    library = tmp_path / "broken.so"
    compiling = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compiling, input=source.encode(), check=True)
    probe = "from lorelog.health.locks import *; print(fault_in(Path.cwd()))"
    environment = machine.environment | {"LD_PRELOAD": str(library)}
    assert fault in subprocess.check_output(
        [sys.executable, "-c", probe], env=environment, text=True
    )


def test_doctor_fails_on_a_shared_file_system_and_warns_of_a_sync_tool(machine, monkeypatch):
    listing = {Path("/"): "ext4", machine.home: "virtiofs", machine.home / "lore": "nfs"}
    monkeypatch.setattr(mounts, "linux_mounts", lambda _: listing)
    monkeypatch.setattr(mounts, "bsd_mounts", lambda _: listing)
    machine.folder(".stfolder")
    machine.configure(retention={"event_payload_days": 9})  # Its check has the longest name.
    status, printed, _ = machine.cli("doctor")
    assert status == 1
    assert "fail  locks      the data is on a shared file system (virtiofs)" in printed
    assert "warn  locks      Syncthing seems to copy" in printed
    assert f"\n{'':17}Fix: Run `lorelog serve stop`, move" in printed


def test_a_type_is_shared_if_another_kernel_can_write_there():
    shared = ["nfs4", "cifs", "9p", "virtiofs", "fuse", "fuse.sshfs", "macfuse"]
    local = ["ext4", "apfs", "overlay", "fuseblk", "fuse.fuse-overlayfs", ""]
    assert list(filter(mounts.is_shared, shared + local)) == shared


def test_each_systems_list_of_mounts_is_read():
    linux = "/dev/a / ext4 rw 0 0\nauto /my\\040home autofs rw 0 0\nh:/x /my\\040home nfs4 rw 0 0\n"
    assert mounts.linux_mounts(linux) == {Path("/"): "ext4", Path("/my home"): "nfs4"}
    macos = "/dev/disk3 on / (apfs, local)\n//u@h/s on /Volumes/A (old) (smbfs, mounted by u)\n"
    assert mounts.bsd_mounts(macos) == {Path("/"): "apfs", Path("/Volumes/A (old)"): "smbfs"}
    assert mounts.file_system_at(Path.cwd())


@pytest.mark.parametrize(
    ("home", "marker", "tool"),
    [
        ("Dropbox (Work)/me", "x", "Dropbox"),
        ("Library/CloudStorage/OneDrive-Personal", "x", "OneDrive"),
        ("notes/me", "notes/.stfolder", "Syncthing"),
        ("me", "me/.sync_1f2e3d.db", "Nextcloud or ownCloud"),
        ("me", "me/.dropbox", None),  # Dropbox keeps its settings there, and copies nothing.
        ("Dropbox-client", "elsewhere/.stfolder", None),
    ],
)
def test_a_folder_that_a_sync_tool_copies_is_known(tmp_path, home, marker, tool):
    (tmp_path / marker).mkdir(parents=True)
    assert mounts.sync_tool_at(tmp_path / home / "data") == tool
