"""The service's life: one for each data directory, on a private Unix socket, until it is idle."""

import gc
import os
import select
import signal
import socket
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

import lorelog
from ledger.errors import LorelogError
from ledger.event import now
from ledger.files import FileLock, make_private_directory
from lorelog import faults, times, tracing
from lorelog.agents.hook_call import parse_request
from lorelog.agents.table import INSTALLABLE, format_of
from lorelog.cli.delegated import Delegate
from lorelog.config.paths import Paths
from lorelog.embedding.errors import NoVectors
from lorelog.launchers import place_hook_script
from lorelog.recall.backends import Question
from lorelog.service import client, logs
from lorelog.service.desk import Desk
from lorelog.service.extraction import Extraction
from lorelog.service.librarian import Librarian
from lorelog.service.live_settings import LiveSettings
from lorelog.service.pruner import Pruner
from lorelog.service.steward import Steward
from lorelog.service.syncer import Syncer
from lorelog.service.tidier import Tidier
from lorelog.service.upkeeper import Upkeeper
from lorelog.service.vectoriser import Vectoriser
from lorelog.service.web import WebListener
from lorelog.service.worker import Worker

_LONGEST_REQUEST = 4 << 20
_TICK_SECONDS = 0.25
_THREADS = 16


def serve(paths: Paths, *, exit_when_idle: bool) -> None:
    """Run until stopped. An older version that is running is replaced."""
    make_private_directory(paths.data)
    lock = FileLock(paths.service_lock)
    if not lock.acquire(0.2):
        other = client.status(paths)  # Asking is what tells an older version to go.
        outdated = other.version and client.is_newer(lorelog.__version__, than=other.version)
        if not lock.acquire(10 if outdated else 0):
            raise LorelogError(
                "already_running",
                f"The service is already running, as process {other.pid}.",
                "`lorelog serve stop` ends it.",
            )
    try:
        logs.start(paths.log)
        logs.write_stacks_on_signal(paths.log)
        with suppress(OSError):  # On a full disk, recall can still work.
            paths.service_lock.write_text(str(os.getpid()))
            place_hook_script(paths)
        _Service(paths, exit_when_idle).run()
    except Exception as error:
        faults.log_failure("the service", error)
        raise
    finally:
        lock.release()


def socket_folder_problem(folder: Path) -> str | None:
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        return f"{folder} is not a directory of yours."
    return f"{folder} is open to other users." if status.st_mode & 0o077 else None


class _Ground(NamedTuple):
    """Changes when the socket or the data directory goes, or lorelog is upgraded or removed."""

    socket: object
    data: object
    program: object


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


class _Service:
    def __init__(self, paths: Paths, exit_when_idle: bool) -> None:
        self._paths, self._exit_when_idle = paths, exit_when_idle
        self._settings = LiveSettings(paths.config_file)
        self._extraction = Extraction(paths, self._settings)
        self._vectoriser = Vectoriser(paths, self._settings)
        self._librarian = Librarian(paths, self._settings, self._vectoriser)
        self._worker = Worker(paths, self._settings, self._extraction.wake)
        self._desk = Desk(paths, self._settings, self._worker, self._vectoriser)
        self._pruner = Pruner(paths, self._settings)
        self._background = (
            self._extraction,
            self._vectoriser,
            self._librarian,
            self._pruner,
            Tidier(paths, self._settings),
            Steward(paths, self._settings, self._desk),
            Upkeeper(paths, self._settings),
        )
        self._delegate = Delegate(paths, self._settle, self._vectoriser.nearest)
        self._syncer = Syncer(paths, self._settings)
        self._web = WebListener(paths, self._settings, self._syncer, self._vectoriser)
        self._stopper, self._stopped = socket.socketpair()
        self._last_hook = time.monotonic()
        self._status = client.ServiceStatus(
            running=True,
            answering=True,
            pid=os.getpid(),
            version=lorelog.__version__,
            started=times.iso(now()),
            url=self._web.url,
            url_problem=self._web.problem,
        )

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopper.close())
        signal.signal(signal.SIGHUP, lambda *_: self._settings.doubt())
        sys.setswitchinterval(0.0002)  # The worker must hand over quickly when a hook calls.
        for agent in INSTALLABLE:
            format_of(agent)
        tracing.start(self._settings.read()[0].tracing, faults.log.warning)
        gc.freeze()
        with self._listen() as listener, ThreadPoolExecutor(_THREADS, "desk") as threads:
            faults.log.info("version %s started", lorelog.__version__)
            self._worker.start()
            self._syncer.start()
            self._web.start()
            for worker in self._background:
                worker.start()
            ground, checked = self._ground(), time.monotonic()
            watched = [listener, self._stopped]
            while self._stopped not in (ready := select.select(watched, [], [], _TICK_SECONDS)[0]):
                if ready:
                    threads.submit(self._serve, listener.accept()[0])
                if time.monotonic() - checked >= _TICK_SECONDS:
                    checked = time.monotonic()
                    if self._is_idle() or self._ground() != ground:
                        break
            if self._ground().socket == ground.socket:
                self._paths.socket.unlink(missing_ok=True)
            while select.select([listener], [], [], 0)[0]:
                threads.submit(self._serve, listener.accept()[0])
        self._web.stop(patience=3.0)
        self._worker.stop(patience=3.0 if self._ground().data == ground.data else 0)
        for worker in self._background:
            worker.stop(patience=1.0)
        self._syncer.stop(patience=2.0)
        self._desk.close()
        faults.log.info("stopped")

    def _listen(self) -> socket.socket:
        path = self._paths.socket
        path.parent.mkdir(mode=0o700, exist_ok=True)
        if problem := socket_folder_problem(path.parent):
            raise LorelogError("unsafe_socket", problem, "Remove it, and lorelog makes it again.")
        path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(path))
        listener.listen(128)
        return listener

    def _ground(self) -> _Ground:
        files = (self._paths.socket, self._paths.service_lock, Path(lorelog.__file__))
        return _Ground(*map(_stamp, files))

    def _is_idle(self) -> bool:
        patience = self._settings.read()[0].service.idle_seconds
        waited = time.monotonic() - max(self._last_hook, self._web.last_request)
        busy = (self._extraction, self._vectoriser, self._librarian, self._pruner)
        is_busy = any(worker.is_busy for worker in busy) or not self._worker.is_idle
        is_needed = is_busy or self._syncer.must_stay
        return self._exit_when_idle and waited > patience and not is_needed

    def _serve(self, connection: socket.socket) -> None:
        def reply(answer: bytes) -> None:
            with connection:
                connection.sendall(b"+" + answer)

        def hold(seconds: int) -> None:
            connection.sendall(b"~" + bytes([seconds]))

        try:
            with connection:
                connection.settimeout(2.0)
                request = b""
                while len(request) < _LONGEST_REQUEST and (chunk := connection.recv(1 << 18)):
                    request += chunk
                if request.startswith(b"hook\0"):
                    self._last_hook = time.monotonic()
                    self._desk.handle(*parse_request(request), reply, hold)
                else:
                    reply(self._control(request))
        except ConnectionError:
            pass  # Whoever asked has stopped waiting.
        except Exception as error:  # noqa: BLE001 - one request must not end the service
            faults.log_failure("a request", error)

    def _control(self, request: bytes) -> bytes:
        head, _, argument = request.partition(b"\0\0")
        verb, _, version = head[:100].partition(b"\0")
        if client.is_newer(version.decode(errors="replace"), than=lorelog.__version__):
            self._stopper.close()
        match verb:
            case b"stop":
                self._stopper.close()
            case b"unlock":
                self._syncer.unlock(argument)
            case b"wake":
                self._extraction.wake()
                self._librarian.wake()
            case b"settle":
                self._settle()
            case b"command":
                return self._delegate.run(argument)
            case b"nearest":
                question = msgspec.msgpack.decode(argument, type=Question)
                return msgspec.msgpack.encode(self._lend(question))
        reload = self._settings.last_reload()
        return msgspec.json.encode(msgspec.structs.replace(self._status, config=reload))

    def _settle(self) -> None:
        self._worker.settle(1.0)

    def _lend(self, question: Question) -> client.Loan:
        try:
            return client.Loan(self._vectoriser.nearest(question))
        except NoVectors as why:
            return client.Loan(refusal=why.as_json())
