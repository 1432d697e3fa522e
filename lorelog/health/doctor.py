"""Checks everything that lorelog needs. Each failure names its fix."""

import os
import platform
import shlex
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

import apsw

from ledger.errors import LorelogError, explained
from ledger.verify import verify
from lorelog import __version__
from lorelog.agents.hook_call import HookCall
from lorelog.agents.hook_payloads import payload_of
from lorelog.agents.launchers import hook_command, hook_script_is_current
from lorelog.agents.registry import AGENTS, INSTALLABLE, installer_of
from lorelog.app import ingest, vector_status
from lorelog.capture import cursors
from lorelog.client import control
from lorelog.config import loading
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.erasure import notices
from lorelog.extract import jobs
from lorelog.extract import status as extraction_status
from lorelog.extract.filter import rules_file
from lorelog.health.agents import checks_of, is_connected, is_found
from lorelog.health.background_work import check_workers
from lorelog.health.check import Check
from lorelog.health.locks import check_locks
from lorelog.knowledge import bases
from lorelog.knowledge.status import status_of
from lorelog.service.server import socket_folder_problem
from lorelog.service.wake import PATIENCE
from lorelog.store import Store, failure_log
from lorelog.store.live_settings import RESTART_THE_SERVICE
from lorelog.sync import passphrases, served_relay
from lorelog.sync.device_seed import SeedStore
from lorelog.sync.status import PoolStatus, pools_of
from lorelog.tracing.recording import require_extra
from projections import projects
from projections.index import unknown_events

_LEAST_FREE_BYTES = 50 << 20
_MOST_EVENTS_TO_VERIFY = 50_000
_SECONDS_TO_START = 20
_SECONDS_TO_CONNECT = 1.0
_SWEEP_SHOWS_WHY = "`lorelog sweep` shows the cause. Mend that, and run it again."


def examine(paths: Paths) -> list[Check]:
    """Run every check. None depends on another, and none raises or calls a model."""
    examinations: dict[str, Callable[[Paths], Iterator[Check]]] = {
        "settings": _settings,
        "filter": _filter,
        "data": _data,
        "locks": check_locks,
        "ledger": _ledger,
        "index": _index,
        "search": partial(_with_settings, _search),
        "capture": _capture,
        "provider": partial(_with_settings, _provider),
        "knowledge": _knowledge,
        "sync": _sync,
        "relay": partial(_with_settings, _relay),
        "retention": partial(_with_settings, _retention),
        "tracing": partial(_with_settings, _tracing),
        "agents": _agents,
        "service": _service,
    }
    checks: list[Check] = []
    for name, examination in examinations.items():
        try:
            checks.extend(examination(paths))
        except Exception as failure:  # noqa: BLE001 - a bug's report is made with this
            error = explained(failure)
            checks.append(
                Check(name, "fail", error.code.replace("_", " "), error.hint, error.message)
            )
    return checks


def environment() -> dict[str, str]:
    return {
        "lorelog": __version__,
        "python": platform.python_version(),
        "sqlite": apsw.sqlite_lib_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _with_settings(
    examination: Callable[[Paths, Settings], Iterator[Check]], paths: Paths
) -> Iterator[Check]:
    """Run a check that needs the settings, or skip it if they do not load."""
    try:
        settings = loading.load(paths.config_file, os.environ)
    except (LorelogError, OSError):
        return  # The check of the settings has said so.
    yield from examination(paths, settings)


def _settings(paths: Paths) -> Iterator[Check]:
    loading.load(paths.config_file, os.environ)
    if unknown := loading.unknown_variables(os.environ):
        fix = "Unset them, or check their spelling with `lorelog config`."
        yield Check("settings", "warn", "some variables name no setting", fix, ", ".join(unknown))
    else:
        yield Check("settings", "ok", "valid")
    reload = control.status(paths).config
    if reload.restart_to_apply or reload.last_reload_error:
        fix = RESTART_THE_SERVICE
        yield Check("settings", "fail" if reload.work_waits else "warn", reload.summary, fix)


def _filter(paths: Paths) -> Iterator[Check]:
    yield Check("filter", "ok", f"{len(rules_file.load(paths.filter_rules).rules)} rules")


def _data(paths: Paths) -> Iterator[Check]:
    Store(paths, Settings()).close()
    ours = [paths.data, paths.ledger, paths.ledger_key, paths.index, paths.state]
    if not os.access(paths.data, os.W_OK) or not os.access(paths.ledger, os.W_OK):
        yield Check("data", "fail", "not writable", f"Make {paths.data} yours to write.")
    elif shutil.disk_usage(paths.data).free < _LEAST_FREE_BYTES:
        yield Check("data", "fail", "the disk is nearly full", "Free some space.")
    elif any(path.exists() and path.stat().st_mode & 0o077 for path in ours):
        fix = shlex.join(["chmod", "-R", "go=", str(paths.data)])
        yield Check("data", "warn", "open to other users", fix)
    else:
        yield Check("data", "ok", "private and writable")


def _ledger(paths: Paths) -> Iterator[Check]:
    with Store(paths, Settings()) as store:
        events, file = store.ledger.head().position, store.ledger.database
        thorough = events <= _MOST_EVENTS_TO_VERIFY
        if not (verify(file).ok if thorough else file.value("PRAGMA quick_check") == "ok"):
            fix = "`lorelog ledger verify` says where; `lorelog ledger restore FILE` mends it."
            yield Check("ledger", "fail", "damaged", fix)
        elif unknown := unknown_events(store.ledger):
            summary = f"{unknown:,} events are from a later version"
            yield Check("ledger", "warn", summary, "Upgrade.")
        else:
            partly = "readable; `lorelog ledger verify` checks signatures"
            yield Check("ledger", "ok", f"{events:,} events, {'verified' if thorough else partly}")


def _index(paths: Paths) -> Iterator[Check]:
    with Store(paths, Settings()) as store:
        if store.index.value("PRAGMA quick_check") == "ok":
            yield Check("index", "ok", "up to date")
        else:
            yield Check("index", "fail", "damaged", "Run `lorelog rebuild`.")


def _search(paths: Paths, settings: Settings) -> Iterator[Check]:
    method = settings.recall_search.method
    if not settings.recall_search.provider:
        yield Check("search", "ok", method)
        return
    with Store(paths, settings) as store:
        trouble, progress = vector_status.model_problem(store), vector_status.progress_of(store)
        failure = vector_status.last_failure(store)
    if trouble:
        is_expected = "download" in trouble.code or trouble.code == "onnxruntime_missing"
        status: Literal["warn", "fail"] = "warn" if is_expected else "fail"
        summary = f"by words alone: {trouble.code.replace('_', ' ')}"
        yield Check("search", status, summary, trouble.hint, trouble.message)
    elif failure and progress.made < progress.wanted:
        summary = f"the service could not make vectors: {failure.replace('_', ' ')}"
        yield Check("search", "warn", summary, "`lorelog sweep` tries again, and shows the cause.")
    else:
        vectors = f"{progress.made:,} of {progress.wanted:,} vectors"
        summary = f"{method}, {vectors}{progress.explanation}"
        if progress.reason == "switching":
            yield Check("search", "warn", summary, "`lorelog sweep` downloads it, or says why not.")
        else:
            yield Check("search", "ok", summary)


def _capture(paths: Paths) -> Iterator[Check]:
    with Store(paths, Settings()) as store:
        read = [(t, cursor) for t, cursor in cursors.followed(store) if cursor]
        strange = ingest.unrecognised_transcripts(store)
        if problems := [p for p in store.state.problems() if p.work == failure_log.CAPTURE]:
            summary = f"the service could not record: {problems[0].code}"
            yield Check("capture", "fail", summary, _SWEEP_SHOWS_WHY)
        elif strange:
            summary = f"{len(strange):,} transcripts are in a format that is not understood"
            fix = (
                "Import them with the command of the agent that wrote them, such as "
                "`lorelog cursor import`. If that does not help, upgrade lorelog first."
            )
            yield Check("capture", "fail", summary, fix, strange[-1])
        elif fault := ingest.unreadable_database(store):
            fix = "Upgrade lorelog, or mend the file. What is new is read after that."
            yield Check("capture", "fail", "an agent's database cannot be read", fix, fault)
        elif any(pause.end is None for pause in projects.pauses(store.index)):
            yield Check("capture", "warn", "paused", "Run `lorelog resume --all-projects`.")
        else:
            yield Check("capture", "ok", f"following {len(read):,} transcripts")


def _provider(paths: Paths, settings: Settings) -> Iterator[Check]:
    with Store(paths, settings) as store:
        provider = store.settings.provider
        yield from check_workers(store)
        if not provider.is_model:
            yield Check("provider", "ok", f"{provider.kind}, which calls no model")
            return
        queue = jobs.queue(store)
        worker, *_ = extraction_status.report_of(store).workers
        trouble = extraction_status.extraction_error(store, queue)
        if trouble:
            summary = f"{provider.kind}: {trouble.code.replace('_', ' ')}; no work is lost"
            is_passing = trouble.code == "rate_limited"
            yield Check(
                "provider", "warn" if is_passing else "fail", summary, trouble.hint, trouble.message
            )
        elif worker.reason in ("held", "daily_limit", "quota_reserve", "quota_unknown"):
            yield Check("provider", "warn", f"{provider.kind} is {worker.summary}")
        else:
            yield Check("provider", "ok", f"{provider.kind}, with {len(queue):,} sessions to read")
        if warning := provider.openai.warning() if provider.for_agent().kind == "openai" else "":
            yield Check("provider", "warn", warning, "Use https.")


def _retention(paths: Paths, settings: Settings) -> Iterator[Check]:
    if not (days := settings.retention.event_payload_days):
        return
    with Store(paths, settings) as store:
        codes = [p.code for p in store.state.problems() if p.work == failure_log.RETENTION]
    if codes:
        yield Check("retention", "fail", f"the last pass failed: {codes[0]}", _SWEEP_SHOWS_WHY)
    else:
        yield Check("retention", "ok", f"{days:,} days after distilling")


def _tracing(_: Paths, settings: Settings) -> Iterator[Check]:
    if not settings.tracing.enabled:
        return
    require_extra()
    url = urlsplit(settings.tracing.endpoint)
    address = (url.hostname, url.port or (443 if url.scheme == "https" else 80))
    try:
        socket.create_connection(address, _SECONDS_TO_CONNECT).close()
    except (OSError, UnicodeError):
        fix = "Start the collector, or change `tracing.endpoint`."
        yield Check("tracing", "warn", "no collector listens, so spans are lost", fix, url.geturl())
    else:
        yield Check("tracing", "ok", "on, and a collector listens", detail=url.geturl())


def _knowledge(paths: Paths) -> Iterator[Check]:
    with Store(paths, Settings()) as store:
        for status in (status_of(store, base) for base in bases.every(store)):
            if problem := status.problem:
                summary = f"a base is unusable: {problem['code'].replace('_', ' ')}"
                detail = f"{status.name}: {problem['message']}"
                yield Check("knowledge", "warn", summary, problem["hint"], detail)
            else:
                yield Check(
                    "knowledge", "ok", f"a base of {status.files:,} files is {status.state}"
                )


def _sync(paths: Paths) -> Iterator[Check]:
    if not paths.identity.exists():
        yield Check("sync", "ok", "not set up")
        return
    with Store(paths, loading.load(paths.config_file, os.environ)) as store:
        pools, waiting = pools_of(store), notices.open_notices(store)
        file = SeedStore(paths, store.settings, attended=False, can_ask=False).passphrase_file
    yield from map(_pool, pools)
    for notice in waiting:
        summary = "an erased text may remain on this device"
        yield Check("sync", "warn", summary, notices.ADVICE, notice.summary)
    if file and passphrases.others_can_read(file):
        fix = shlex.join(["chmod", "600", str(file)])
        yield Check("sync", "warn", "others can read the passphrase file", fix)


def _pool(pool: PoolStatus) -> Check:
    name, team = ("sync", "") if pool.personal else ("team", f"{pool.name or pool.id[:12]}: ")
    if pool.error:
        summary = f"the last attempt failed: {pool.error['code']}"
        return Check(name, "fail", summary, pool.error["hint"], team + pool.error["message"])
    if pool.state not in ("synced", "waiting"):
        return Check(name, "warn", pool.state.replace("_", " "), team + pool.summary)
    if pool.pending_removals or pool.pending_changes or pool.old_kit:
        summary = "a removal or a demotion has not reached the pool"
        return Check(name, "warn", summary, "See `lorelog sync status`.")
    if pool.set_aside:
        return Check(name, "warn", "some events are set aside", "See `lorelog sync status`.")
    return Check(name, "ok", f"{pool.devices} devices, {pool.waiting:,} events to send")


def _relay(paths: Paths, settings: Settings) -> Iterator[Check]:
    if served := served_relay.find(paths):
        from lorelog.health.relay import relay_status

        yield from relay_status(paths, settings, served).checks


def _agents(paths: Paths) -> Iterator[Check]:
    for agent in INSTALLABLE:
        parts = checks_of(paths, agent)
        if not is_connected(parts):
            if is_found(agent):
                yield Check(agent, "warn", "not connected", f"Run `lorelog {agent} install`.")
            else:
                yield Check(agent, "ok", "not on this machine")
        elif faults := [part for part in parts if part.state != "installed"]:
            for part in faults:
                is_only_old = part.state == "outdated" and part.serves
                works = part.part == "skill" or (is_only_old and hook_script_is_current(paths))
                yield Check(agent, "warn" if works else "fail", part.summary, part.fix)
        else:
            yield Check(agent, "ok", "connected")
            if advice := installer_of(agent).subagent_advice():
                yield Check(agent, "warn", "some subagents cannot use lorelog's tools", advice)


def _service(paths: Paths) -> Iterator[Check]:
    folder = paths.socket.parent
    before = control.status(paths)
    if os.path.lexists(folder) and (problem := socket_folder_problem(folder)):
        yield Check(
            "service", "fail", "its socket's folder is unsafe", f"Remove {folder}.", problem
        )
    elif before.running and not before.answering:
        yield Check("service", "fail", "running, but not answering", "Run `lorelog serve stop`.")
    elif before.running:
        yield Check("service", "ok", "running")
    elif not hook_script_is_current(paths):
        yield Check("service", "ok", "not running")
    elif _a_hook_starts_it(paths):
        yield Check("service", "ok", "not running; a hook starts it")
    else:
        yield Check("service", "fail", "a hook cannot start it", "`lorelog serve local` shows why.")


def _a_hook_starts_it(paths: Paths) -> bool:
    agent = next(iter(AGENTS))
    payload = payload_of(HookCall(agent, "Notification"))
    begun = time.monotonic()
    subprocess.run(hook_command(paths, agent), shell=True, input=payload, capture_output=True)
    # On a busy machine the hook stops waiting before the service is up.
    deadline = begun + (_SECONDS_TO_START if time.monotonic() - begun >= PATIENCE else 0)
    while not (started := control.status(paths).answering) and time.monotonic() < deadline:
        time.sleep(0.1)
    control.stop(paths)
    return started
