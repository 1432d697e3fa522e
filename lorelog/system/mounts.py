"""Detects whether a folder is on a shared file system, or is copied by a tool such as Dropbox."""

import re
import subprocess
from pathlib import Path

_SHARED = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs", "coda"),
    *("ceph", "glusterfs", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2"),
    *("9p", "v9fs", "virtiofs", "vboxsf", "vmhgfs", "prl_fs", "drvfs", "fakeowner"),
    *("fuse", "macfuse", "osxfuse"),
}
# These lie over a disk of this machine, whose kernel keeps their locks and their pages.
_LOCAL_FUSE = {"fuse.fuse-overlayfs", "fuse.gocryptfs", "fuse.encfs"}

_SYNCED_BY_MARKER = {
    ".dropbox.cache": "Dropbox",
    ".stfolder": "Syncthing",
    ".sync/ID": "Resilio Sync",
    ".sync_*.db": "Nextcloud or ownCloud",
    "._sync_*.db": "Nextcloud or ownCloud",
    ".tmp.drivedownload": "Google Drive",
}
_SYNCED_BY_NAME = {
    r"/Dropbox( \([^/]*\))?/": "Dropbox",
    r"/OneDrive( ?- ?[^/]*)?/": "OneDrive",
    r"/(Google Drive|GoogleDrive-[^/]*)/": "Google Drive",
    r"/Library/Mobile Documents/": "iCloud Drive",
    r"/Library/CloudStorage/": "a cloud drive",
}


def file_system_at(folder: Path) -> str:
    """The type of a folder's file system, or "" if the system does not say."""
    try:
        mounts = linux_mounts(Path("/proc/self/mounts").read_text(errors="surrogateescape"))
    except OSError:
        try:
            listed = subprocess.run(
                ["/sbin/mount"], capture_output=True, errors="surrogateescape", timeout=10
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        mounts = bsd_mounts(listed.stdout)
    folder = folder.resolve()
    return next((mounts[above] for above in (folder, *folder.parents) if above in mounts), "")


def linux_mounts(listing: str) -> dict[Path, str]:
    """Parse `/proc/self/mounts` into types by mount point. A later mount hides an earlier."""
    found = re.findall(r"(?m)^[^ \n]* ([^ \n]+) (\S+) ", listing)
    return {
        Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), place)): kind
        for place, kind in found
    }


def bsd_mounts(listing: str) -> dict[Path, str]:
    found = re.findall(r"(?m)^.*? on (/.*) \((\w+)[^()]*\)$", listing)
    return {Path(place): kind for place, kind in found}


def is_shared(kind: str) -> bool:
    """Whether another kernel, with its own locks and cache, may write to such a file system."""
    return kind in _SHARED or (kind.startswith("fuse.") and kind not in _LOCAL_FUSE)


def sync_tool_at(folder: Path) -> str | None:
    folder = folder.resolve()
    for pattern, tool in _SYNCED_BY_NAME.items():
        if re.search(pattern, f"{folder}/"):
            return tool
    for above in (folder, *folder.parents):
        for marker, tool in _SYNCED_BY_MARKER.items():
            if any(above.glob(marker)):
                return tool
    return None
