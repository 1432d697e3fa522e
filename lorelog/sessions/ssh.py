"""Puts questions to other machines over SSH, and answers theirs. Nothing of it is stored.

The remote shell runs one fixed command. The question goes to that command's standard input, so
no shell ever sees it.
"""

import re
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic

import msgspec

from ledger.errors import UNDECODABLE, LorelogError
from lorelog import __version__
from lorelog.config.settings import Remote, SessionSettings
from lorelog.policy import gate, permits
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.backends import Backend
from lorelog.sessions.queries import Answer, AnyQuestion, Scope, SessionQuery
from lorelog.store import Store
from lorelog.system import pipes
from projections import projects
from projections.match import GLOBAL
from projections.projects import Project

LONGEST_REQUEST = 1 << 20
LARGEST_ANSWER = 64 << 20

# A command that SSH runs gets no login shell, and so lacks the folder that tools are installed in.
_LORELOG = 'env PATH="$PATH:$HOME/.local/bin" lorelog'
_OPTIONS = ("-T", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "ForwardAgent=no")
_HOST = re.compile(r"[\w\[][\w.@:%/\[\]+-]{0,255}")
_MOST_AT_ONCE = 16
_SSH_FAILED, _NO_SUCH_COMMAND = 255, 127


class RemotePlace(msgspec.Struct, frozen=True):
    """A project, in terms that another machine can recognise."""

    name: str
    remotes: tuple[str, ...]


class RemoteRequest(msgspec.Struct, frozen=True):
    question: AnyQuestion
    place: RemotePlace | None


class RemoteFailure(msgspec.Struct, frozen=True):
    code: str
    message: str
    hint: str = ""


class _Response(msgspec.Struct, frozen=True):
    version: str | None = None
    answer: msgspec.Raw = msgspec.Raw(b"null")
    error: RemoteFailure | None = None


class RemoteReply(msgspec.Struct, Generic[Answer], frozen=True):
    remote: str
    remote_version: str | None = None
    answer: Answer | None = None
    error: RemoteFailure | None = None

    def required(self) -> Answer:
        if self.answer is None:
            assert self.error is not None
            message = f"{self.remote}: {self.error.message}"
            raise LorelogError(self.error.code, message, self.error.hint)
        return self.answer


def chosen(settings: SessionSettings, names: Sequence[str], every: bool) -> dict[str, Remote]:
    """Resolve names to remotes. A name that the settings do not have is taken for a host."""
    if every and not settings.remotes:
        hint = "Add some under `sessions.remotes`, or give --remote HOST."
        raise LorelogError("no_remotes", "The settings name no remotes.", hint)
    remotes = {}
    for name in (*names, *(settings.remotes if every else ())):
        remote = settings.remotes.get(name, Remote())
        remotes[name] = Remote(remote.host or name, remote.command or _LORELOG)
        if not _HOST.fullmatch(host := remotes[name].host):
            hint = "Give one that `ssh` takes, such as lab or dev@lab.example.com."
            raise LorelogError("invalid_remote", f"`{host[:80]}` is not a host.", hint)
    return remotes


def ask(
    store: Store,
    remotes: dict[str, Remote],
    question: SessionQuery[Answer],
    context: ProjectContext | None,
) -> list[RemoteReply[Answer]]:
    """Send a query to all remotes in parallel. One that fails gets an error in its own reply."""
    permit = Permit(store, context.origin if context else Origin(), gate.SSH)
    permit.check()
    settings, project = store.settings.sessions, context and context.project
    place = project and RemotePlace(project.name, project.remotes)
    request = permit.redact_json(msgspec.json.encode({"question": question, "place": place}))

    def ask_one(name: str) -> RemoteReply[Answer]:
        try:
            response = _exchange(settings, remotes[name], request)
            answer = msgspec.json.decode(response.answer, type=question.ANSWER | None)
            if answer is None and response.error is None:
                raise msgspec.DecodeError
        except LorelogError as error:
            return RemoteReply(name, error=RemoteFailure(error.code, error.message, error.hint))
        except UNDECODABLE:
            return RemoteReply(name, error=_mismatch("Its answer cannot be read."))
        if response.error and response.error.code in ("usage", "invalid_request"):
            version = response.version or _version_of(settings, remotes[name])
            named = version or "of an unknown version"
            older = f"Its lorelog ({named}) does not know the question."
            return RemoteReply(name, version, error=_mismatch(older))
        return RemoteReply(name, response.version, answer, response.error)

    with ThreadPoolExecutor(_MOST_AT_ONCE) as threads:
        return list(threads.map(ask_one, remotes))


def respond(store: Store, backend: Backend, data: bytes) -> dict[str, Any]:
    """Answer another machine's query, leaving out the projects that are `local` or `off`."""
    try:
        request = _request_in(data)
        held = permits.withheld_projects(store, gate.SSH)
        matching = _projects_at(store, request.place)
        shown = [id for project in matching for id in project.members if id not in held]
        if not shown and request.place:
            raise LorelogError(
                "not_found", f"It has no project like {request.place.name}.", "Try --all-projects."
            )
        is_everything = request.place is None and not held
        scope = Scope(None if is_everything else (*shown, GLOBAL), not is_everything, backend)
        return {"version": __version__, "answer": request.question.answer(store, scope)}
    except LorelogError as error:
        return {"version": __version__, "error": error.as_json()}


def _request_in(data: bytes) -> RemoteRequest:
    try:
        if len(data) > LONGEST_REQUEST:
            raise msgspec.DecodeError(f"it is larger than {LONGEST_REQUEST:,} bytes")
        return msgspec.json.decode(data, type=RemoteRequest)
    except UNDECODABLE as error:
        raise LorelogError("invalid_request", f"The request cannot be read: {error}.") from error


def _projects_at(store: Store, place: RemotePlace | None) -> list[Project]:
    """Find the projects that share a hosted Git remote, or the name if neither side has one."""
    every = projects.every(store.index)
    if place is None:
        return every
    if theirs := _hosted(place.remotes):
        return [project for project in every if theirs & _hosted(project.remotes)]
    return [p for p in every if p.name == place.name and not _hosted(p.remotes)]


def _hosted(remotes: Sequence[str]) -> set[str]:
    return {remote for remote in remotes if not remote.startswith("local/")}


def _exchange(settings: SessionSettings, remote: Remote, request: bytes) -> _Response:
    status, output, errors = _run(settings, remote, "session answer --json", request)
    for line in reversed(output.splitlines()):  # A shell's start-up files may print something too.
        with suppress(*UNDECODABLE):
            return msgspec.json.decode(line[max(0, line.find(b"{")) :], type=_Response)
    cause = " ".join(errors.decode(errors="replace").strip().splitlines()[-1:])[:300]
    if status == _SSH_FAILED:
        hint = f"Check that `ssh {remote.host}` works without asking anything."
        raise LorelogError("unreachable", f"SSH failed: {cause.rstrip('.')}.", hint)
    hint = "Install lorelog there, or name it as this remote's `command` in `sessions.remotes`."
    if status == _NO_SUCH_COMMAND:
        raise LorelogError("not_installed", "Its shell does not find lorelog.", hint)
    raise LorelogError("no_answer", f"It exited with status {status}. {cause}".strip(), hint)


def _version_of(settings: SessionSettings, remote: Remote) -> str | None:
    with suppress(LorelogError):
        _, output, _ = _run(settings, remote, "--version", b"")
        if found := re.search(rb"lorelog (\d[\w.+-]*)", output):
            return found[1].decode()
    return None


def _run(
    settings: SessionSettings, remote: Remote, words: str, stdin: bytes
) -> tuple[int, bytes, bytes]:
    command = [*settings.ssh, *_OPTIONS, "--", remote.host, f"{remote.command} {words}"]
    seconds = settings.remote_seconds
    pipe, deadline = subprocess.PIPE, time.monotonic() + seconds
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
    except OSError as error:
        message = f"`{settings.ssh[0]}` cannot be run: {error.strerror}."
        raise LorelogError("no_ssh", message, "Install OpenSSH's client.") from error
    output, errors = bytearray(), bytearray()
    with process:
        try:
            for _ in pipes.exchange(process, stdin, output, errors):
                if len(output) > LARGEST_ANSWER:
                    message = f"Its answer is larger than {LARGEST_ANSWER >> 20} MiB."
                    raise LorelogError("too_large", message, "Ask for less, as with --limit.")
                if time.monotonic() > deadline:
                    message = f"It did not answer within {seconds:g} seconds."
                    raise LorelogError("timeout", message, "`sessions.remote_seconds` sets that.")
        finally:
            process.kill()
    return process.returncode, bytes(output), bytes(errors)


def _mismatch(message: str) -> RemoteFailure:
    return RemoteFailure("other_version", message, f"This is {__version__}. Upgrade the older one.")
