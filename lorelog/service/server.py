"""Runs the service, one for each data directory, on a private Unix socket until it is idle."""

import gc
import os
import select
import signal
import socket
import stat
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import lorelog
from ledger.errors import LorelogError
from ledger.files import FileLock, make_private_directory
from lorelog import tracing
from lorelog.agents.hook_payloads import parse_request
from lorelog.agents.launchers import place_hook_script
from lorelog.config.paths import Paths
from lorelog.service import logs
from lorelog.service.hook_handler import HookHandler
from lorelog.service.workers.cache_warmer import CacheWarmer
from lorelog.service.workers.capture import CaptureWorker
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.store import failure_log
from lorelog.store.live_settings import LiveSettings
from lorelog.system import signals, sockets, users

if TYPE_CHECKING:
    from lorelog.service.background import Background
    from lorelog.service.http_listener import MountPages

_LONGEST_REQUEST = 4 << 20
_TICK_SECONDS = 0.25
_THREADS = 16
_SECONDS_FOR_AN_ANSWER = 1.0


def serve(paths: Paths, mount_pages: "MountPages", *, exit_when_idle: bool) -> None:
    """Run the service until it is stopped. An older version that is running is replaced."""
    make_private_directory(paths.data)
    lock = FileLock(paths.service_lock)
    if not lock.acquire(0.2):
        from lorelog.client import control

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
    def __init__(self, paths: Paths, mount_pages: "MountPages", exit_when_idle: bool) -> None:
        self._paths, self._mount_pages, self._exit_when_idle = paths, mount_pages, exit_when_idle
        self._settings = LiveSettings(paths.config_file)
        self._embedder = EmbeddingWorker(paths, self._settings)
        self._capture = CaptureWorker(paths, self._settings)
        self._hook_handler = HookHandler(paths, self._settings, self._capture, self._embedder)
        # It is made before any thread starts, as its `Heap` must be.
        self._cache_warmer = CacheWarmer(paths, self._settings, self._hook_handler.prepare)
        self._threads = ThreadPoolExecutor(_THREADS, "request")
        self._background: Future[Background]
        self._needs_model, self._needs_background = threading.Event(), threading.Event()
        self._stopper, self._stopped = socket.socketpair()
        self._last_hook = time.monotonic()

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopper.close())
        signals.on_reload(self._settings.force_reload)
        sys.setswitchinterval(0.0002)  # The worker must hand over quickly when a hook calls.
        tracing.start(self._settings.read()[0].tracing, failure_log.log.warning)
        with self._listen() as listener, self._threads as threads:
            failure_log.log.info("version %s started", lorelog.__version__)
            self._capture.start()
            self._background = threads.submit(self._start_background)
            stamps, checked = self._file_stamps(), time.monotonic()
            watched = [listener, self._stopped]
            while self._stopped not in (ready := select.select(watched, [], [], _TICK_SECONDS)[0]):
                if ready:
                    threads.submit(self._serve, listener.accept()[0])
                if time.monotonic() - checked >= _TICK_SECONDS:
                    checked = time.monotonic()
                    if self._is_idle() or self._file_stamps() != stamps:
                        break
            self._release_background()  # Or a stop would wait for a first hook.
            if self._file_stamps().socket == stamps.socket:
                self._paths.socket.unlink(missing_ok=True)
            while select.select([listener], [], [], 0)[0]:
                threads.submit(self._serve, listener.accept()[0])
        self._background.result().stop_listening()
        self._capture.stop(patience=3.0 if self._file_stamps().data == stamps.data else 0)
        self._embedder.stop(patience=1.0)
        self._cache_warmer.stop(patience=1.0)
        self._background.result().stop()
        self._hook_handler.close()
        failure_log.log.info("stopped")

    def _start_background(self) -> "Background":
        """Load and start the rest, once a hook that started the service has had its answer.

        A prompt's answer needs the model, so a prompt has that started first.
        """
        patience = _SECONDS_FOR_AN_ANSWER if self._exit_when_idle else 0
        is_asked = self._needs_model.wait(patience)
        self._embedder.start()
        self._needs_background.wait(patience if is_asked else 0)
        from lorelog.service.background import Background

        import_module("lorelog.app.tool_hooks")  # Or the first tool call would wait for it.
        started = Background(
            self._paths, self._settings, self._capture, self._embedder, self._mount_pages
        )
        self._cache_warmer.start()
        gc.collect()
        gc.freeze()
        gc.enable()
        return started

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
        if not self._background.done():
            return False
        background = self._background.result()
        patience = self._settings.read()[0].service.idle_seconds
        waited = time.monotonic() - max(self._last_hook, background.last_request)
        is_needed = background.is_busy or not self._capture.is_idle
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
                    call, variables = parse_request(request)
                    if call.event == "UserPromptSubmit" and not self._background.done():
                        self._needs_model.set()
                        hold(1)
                    self._hook_handler.handle(call, variables, reply, hold)
                else:
                    self._release_background()
                    reply(self._background.result().answer(request, self._stopper.close))
        except ConnectionError:
            pass  # Whoever asked has stopped waiting.
        except Exception as error:  # noqa: BLE001 - one request must not end the service
            failure_log.log_failure("a request", error)
        finally:
            self._release_background()

    def _release_background(self) -> None:
        self._needs_model.set()
        self._needs_background.set()
