"""Runs the service, one for each data directory, on a private Unix socket until it is idle."""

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
from lorelog import tracing
from lorelog.agents.hook_payloads import parse_request
from lorelog.agents.launchers import place_hook_script
from lorelog.agents.registry import INSTALLABLE, format_of
from lorelog.client import control
from lorelog.config.paths import Paths
from lorelog.embedding.errors import NoVectors
from lorelog.recall.vector_query import VectorQuery
from lorelog.service import logs
from lorelog.service.hook_handler import HookHandler
from lorelog.service.http_context import HttpContext
from lorelog.service.http_listener import HttpListener, MountPages
from lorelog.service.search_handler import SearchHandler
from lorelog.service.workers.cache_warmer import CacheWarmer
from lorelog.service.workers.capture import CaptureWorker
from lorelog.service.workers.consolidation import ConsolidationWorker
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.service.workers.extraction import ExtractionWorker
from lorelog.service.workers.install_updater import InstallUpdater
from lorelog.service.workers.knowledge_indexer import KnowledgeIndexer
from lorelog.service.workers.retention import RetentionWorker
from lorelog.service.workers.sync import SyncWorker
from lorelog.store import failure_log
from lorelog.store.live_settings import LiveSettings
from lorelog.system import signals, sockets, users
from lorelog.text import times

_LONGEST_REQUEST = 4 << 20
_TICK_SECONDS = 0.25
_THREADS = 16


def serve(paths: Paths, mount_pages: MountPages, *, exit_when_idle: bool) -> None:
    """Run the service until it is stopped. An older version that is running is replaced."""
    make_private_directory(paths.data)
    lock = FileLock(paths.service_lock)
    if not lock.acquire(0.2):
        other = control.status(paths)  # Asking is what tells an older version to go.
        outdated = other.version and control.is_newer(lorelog.__version__, than=other.version)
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
        _Service(paths, mount_pages, exit_when_idle).run()
    except Exception as error:
        failure_log.log_failure("the service", error)
        raise
    finally:
        lock.release()


def socket_folder_problem(folder: Path) -> str | None:
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != users.user_id():
        return f"{folder} is not a directory of yours."
    return f"{folder} is open to other users." if status.st_mode & 0o077 else None


class _FileStamps(NamedTuple):
    """Stamps that change when the socket or data directory goes, or lorelog is upgraded."""

    socket: object
    data: object
    program: object


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


class _Service:
    def __init__(self, paths: Paths, mount_pages: MountPages, exit_when_idle: bool) -> None:
        self._paths, self._exit_when_idle = paths, exit_when_idle
        self._settings = LiveSettings(paths.config_file)
        self._extraction = ExtractionWorker(paths, self._settings)
        self._embedder = EmbeddingWorker(paths, self._settings)
        self._knowledge_indexer = KnowledgeIndexer(paths, self._settings, self._embedder)
        self._capture = CaptureWorker(paths, self._settings, self._extraction.wake)
        self._hook_handler = HookHandler(paths, self._settings, self._capture, self._embedder)
        self._retention = RetentionWorker(paths, self._settings)
        self._background = (
            self._extraction,
            self._embedder,
            self._knowledge_indexer,
            self._retention,
            ConsolidationWorker(paths, self._settings),
            CacheWarmer(paths, self._settings, self._hook_handler.prepare),
            InstallUpdater(paths, self._settings),
        )
        self._searches = SearchHandler(paths, self._await_capture, self._embedder.nearest)
        self._syncer = SyncWorker(paths, self._settings)
        self._http = HttpContext(paths, self._settings, self._syncer, self._embedder)
        self._web = HttpListener(self._http, mount_pages)
        self._stopper, self._stopped = socket.socketpair()
        self._last_hook = time.monotonic()
        self._status = control.ServiceStatus(
            running=True,
            answering=True,
            pid=os.getpid(),
            version=lorelog.__version__,
            started=times.iso(now()),
            url=self._http.url,
            url_problem=self._web.problem,
        )

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopper.close())
        signals.on_reload(self._settings.force_reload)
        sys.setswitchinterval(0.0002)  # The worker must hand over quickly when a hook calls.
        for agent in INSTALLABLE:
            format_of(agent)
        tracing.start(self._settings.read()[0].tracing, failure_log.log.warning)
        gc.freeze()
        with self._listen() as listener, ThreadPoolExecutor(_THREADS, "request") as threads:
            failure_log.log.info("version %s started", lorelog.__version__)
            self._capture.start()
            self._syncer.start()
            self._web.start()
            for worker in self._background:
                worker.start()
            stamps, checked = self._file_stamps(), time.monotonic()
            watched = [listener, self._stopped]
            while self._stopped not in (ready := select.select(watched, [], [], _TICK_SECONDS)[0]):
                if ready:
                    threads.submit(self._serve, listener.accept()[0])
                if time.monotonic() - checked >= _TICK_SECONDS:
                    checked = time.monotonic()
                    if self._is_idle() or self._file_stamps() != stamps:
                        break
            if self._file_stamps().socket == stamps.socket:
                self._paths.socket.unlink(missing_ok=True)
            while select.select([listener], [], [], 0)[0]:
                threads.submit(self._serve, listener.accept()[0])
        self._web.stop(patience=3.0)
        self._capture.stop(patience=3.0 if self._file_stamps().data == stamps.data else 0)
        for worker in self._background:
            worker.stop(patience=1.0)
        self._syncer.stop(patience=2.0)
        self._hook_handler.close()
        failure_log.log.info("stopped")

    def _listen(self) -> socket.socket:
        path = self._paths.socket
        path.parent.mkdir(mode=0o700, exist_ok=True)
        if problem := socket_folder_problem(path.parent):
            raise LorelogError("unsafe_socket", problem, "Remove it, and lorelog makes it again.")
        return sockets.listen_unix(path)

    def _file_stamps(self) -> _FileStamps:
        files = (self._paths.socket, self._paths.service_lock, Path(lorelog.__file__))
        return _FileStamps(*map(_stamp, files))

    def _is_idle(self) -> bool:
        patience = self._settings.read()[0].service.idle_seconds
        waited = time.monotonic() - max(self._last_hook, self._http.last_request)
        busy = (self._extraction, self._embedder, self._knowledge_indexer, self._retention)
        is_busy = any(worker.is_busy for worker in busy) or not self._capture.is_idle
        is_needed = is_busy or self._syncer.keeps_service_alive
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
                    self._hook_handler.handle(*parse_request(request), reply, hold)
                else:
                    reply(self._control(request))
        except ConnectionError:
            pass  # Whoever asked has stopped waiting.
        except Exception as error:  # noqa: BLE001 - one request must not end the service
            failure_log.log_failure("a request", error)

    def _control(self, request: bytes) -> bytes:
        head, _, argument = request.partition(b"\0\0")
        verb, _, version = head[:100].partition(b"\0")
        if control.is_newer(version.decode(errors="replace"), than=lorelog.__version__):
            self._stopper.close()
        match verb:
            case b"stop":
                self._stopper.close()
            case b"unlock":
                self._syncer.unlock(argument)
            case b"wake":
                self._extraction.wake()
                self._knowledge_indexer.wake()
            case b"settle":
                self._await_capture()
            case b"search":
                return self._searches.answer(argument)
            case b"nearest":
                query = msgspec.msgpack.decode(argument, type=VectorQuery)
                return msgspec.msgpack.encode(self._nearest(query))
        reload = self._settings.last_reload()
        return msgspec.json.encode(msgspec.structs.replace(self._status, config=reload))

    def _await_capture(self) -> None:
        self._capture.await_last_turn(1.0)

    def _nearest(self, query: VectorQuery) -> control.NearestReply:
        try:
            return control.NearestReply(self._embedder.nearest(query))
        except NoVectors as why:
            return control.NearestReply(refusal=why.as_json())
