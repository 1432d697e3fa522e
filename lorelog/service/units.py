"""Installs, starts and removes the systemd or launchd unit of the service or the relay."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.files import make_private_directory, write_atomically
from lorelog.client import agent_variables, control
from lorelog.config.paths import Paths
from lorelog.service import unit_files
from lorelog.service.unit_files import Role, UnitDefinition
from lorelog.system import users

Command = tuple[str, ...]

_PATIENCE = 30.0


class Unit(msgspec.Struct, frozen=True):
    """The path of a unit's file, and the service manager's commands for it."""

    path: Path
    render: Callable[[UnitDefinition], bytes]
    start: tuple[Command, ...]
    stop: Command
    status: Command
    reload: tuple[Command, ...] = ()
    stop_before_start: bool = False
    advice: str = ""


class UnitResult(msgspec.Struct, frozen=True):
    """Why the service manager's commands failed, if they did, and which are left to run."""

    problem: str = ""
    to_run: tuple[str, ...] = ()


def locate(role: Role, *, system: bool) -> Unit:
    return (launchd if sys.platform == "darwin" else systemd)(role, system)


def systemd(role: Role, system: bool) -> Unit:
    name = f"lorelog-{role}.service"
    control = ("systemctl", "--no-ask-password") if system else ("systemctl", "--user")
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    linger = "To have it run from boot and after you log out: loginctl enable-linger"
    return Unit(
        path=(Path("/etc/systemd/system") if system else config / "systemd" / "user") / name,
        render=unit_files.systemd_unit,
        start=(
            (*control, "daemon-reload"),
            (*control, "enable", name),
            (*control, "restart", name),
        ),
        stop=(*control, "stop", name),
        status=(*control, "status", name),
        reload=((*control, "daemon-reload"),),
        advice="" if system else linger,
    )


def launchd(role: Role, system: bool) -> Unit:
    label = unit_files.launchd_label(role)
    domain = "system" if system else f"gui/{users.user_id()}"
    folder = Path("/Library/LaunchDaemons") if system else Path.home() / "Library" / "LaunchAgents"
    path, target = folder / f"{label}.plist", f"{domain}/{label}"
    return Unit(
        path=path,
        render=unit_files.launchd_plist,
        start=(("launchctl", "enable", target), ("launchctl", "bootstrap", domain, str(path))),
        stop=("launchctl", "bootout", target),
        status=("launchctl", "print", target),
        stop_before_start=True,
        advice="" if system else "It runs while you are logged in; --system runs it from boot.",
    )


def job_for(
    role: Role, paths: Paths, options: Sequence[str], user: str | None = None
) -> UnitDefinition:
    command = (*_lorelog(paths), "serve", role, *options)
    # Under sudo the variables are root's, and say nothing about the unit's user.
    is_own = user is None or users.account_named(user).pw_uid == users.user_id()
    environment = _environment(paths) if role == "local" and is_own else {}
    for word in (*command, *environment.values()):
        if not _fits_a_unit(word):
            raise LorelogError(
                "bad_argument",
                f"A unit cannot hold {word!a}: it has a control character or is not UTF-8.",
                "Use another name.",
            )
    return UnitDefinition(role, command, paths.data, user, environment)


def _environment(paths: Paths) -> dict[str, str]:
    """The variables by which the service finds the agents, Node and the agents' logins."""
    folders = [*os.get_exec_path(), *os.defpath.split(os.pathsep)]
    usable = (folder for folder in folders if os.path.isabs(folder) and _fits_a_unit(folder))
    path = os.pathsep.join(dict.fromkeys(usable))
    return {"PATH": path} | agent_variables.public(paths.data, os.environ)


def _fits_a_unit(word: str) -> bool:
    return not re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", word)


def system_user(name: str | None, paths: Paths) -> str:
    """Choose the account for a system unit: never root, and one that can use these paths."""
    try:
        name = name or os.environ.get("SUDO_USER")
        account = users.account_named(name)
    except KeyError as error:
        raise _bad_user(f"There is no user {name}.", "Create it, or name another.") from error
    name = account.pw_name
    if account.pw_uid == 0:
        raise _bad_user("A system unit must not run as root.", "Name an account with --user.")
    if not paths.data.is_dir() or paths.data.stat().st_uid != account.pw_uid:
        raise _bad_user(
            f"{paths.data} is not a directory that {name} owns.",
            "Name one with --data-dir. To make one: "
            f"sudo install -d -m 700 -o {shlex.quote(name)} /var/lib/lorelog",
        )
    if users.is_root() and (problem := _run((*_lorelog(paths), "config"), account)):
        raise _bad_user(
            f"{name} cannot run lorelog with these settings. {problem}",
            f"Install lorelog where {name} can read it, and name such a place with --config.",
        )
    return name


def installed(unit: Unit) -> bytes | None:
    """The content of the unit's file, or None. A file that lorelog did not write is an error."""
    if not os.path.lexists(unit.path):
        return None
    is_plain = unit.path.is_file() and not unit.path.is_symlink()
    if is_plain and unit_files.is_ours(content := unit.path.read_bytes()):
        return content
    raise LorelogError(
        "foreign_unit",
        f"{unit.path} was not written by lorelog, or has been edited since.",
        "It was left as it is. Move it away if you want lorelog to manage this unit.",
    )


def would_replace(unit: Unit, job: UnitDefinition) -> bool:
    """Whether the unit exists. One for another data directory is an error, not to strand that."""
    content = installed(unit)
    if content and not unit_files.serves(content, job.data):
        raise LorelogError(
            "other_unit",
            f"{unit.path} serves another data directory than {job.data}.",
            f"Remove it first with `lorelog serve uninstall {job.role}`.",
        )
    return content is not None


def install(unit: Unit, job: UnitDefinition, paths: Paths) -> UnitResult:
    """Write the unit's file and start the unit. The file stays even if starting fails."""
    replaced = would_replace(unit, job)
    make_private_directory(paths.data)
    unit.path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(unit.path, unit.render(job), 0o644)
    if replaced and unit.stop_before_start:
        _run(unit.stop)
    if job.role == "local":
        control.stop(paths)
    return _run_all(unit.start)


def uninstall(unit: Unit) -> UnitResult:
    if installed(unit) is None:
        return UnitResult()
    problem = _run(unit.stop)
    # This is all that `systemctl disable` would do, and it works with systemd down.
    for link in unit.path.parent.glob(f"*.wants/{unit.path.name}"):
        if link.is_symlink() and link.resolve() == unit.path.resolve():
            link.unlink()
    unit.path.unlink()
    if not problem:
        return _run_all(unit.reload)
    return UnitResult(problem, tuple(map(shlex.join, (unit.stop, *unit.reload))))


def _lorelog(paths: Paths) -> Command:
    return (sys.executable, "-E", "-P", "-m", "lorelog", *paths.arguments)


def _run_all(commands: Sequence[Command]) -> UnitResult:
    for done, command in enumerate(commands):
        if problem := _run(command):
            return UnitResult(problem, tuple(map(shlex.join, commands[done:])))
    return UnitResult()


def _run(command: Command, account: users.Account | None = None) -> str:
    """Run a command, and return a sentence on its failure, or "" on success."""
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE,
            cwd="/",
            env={} if account else None,
            user=account.pw_uid if account else None,
            group=account.pw_gid if account else None,
            extra_groups=os.getgrouplist(account.pw_name, account.pw_gid) if account else None,
        )
    except OSError as error:
        return f"{command[0]} could not be run: {error.strerror}."
    except subprocess.TimeoutExpired:
        return f"{command[0]} did not finish in {_PATIENCE:g} seconds."
    if result.returncode == 0:
        return ""
    complaint = " ".join((result.stderr or result.stdout).split())
    return f"`{shlex.join(command)}` failed: {complaint or f'status {result.returncode}'}"


def _bad_user(message: str, hint: str) -> LorelogError:
    return LorelogError("bad_user", message, hint)
