"""`doctor`'s checks of the provider and of the background workers. They call no model."""

from collections.abc import Iterator

from lorelog.health.check import Check
from lorelog.store import Store, crashes


def check_workers(store: Store) -> Iterator[Check]:
    for name in crashes.SUPERVISED:
        if crashes.of(store.state, name).standing == "given_up":
            fix = "Report it, with the end of the log. `lorelog serve stop` lets it try again."
            yield Check("workers", "fail", f"{name} keeps crashing, and was stopped", fix)


def check_provider(store: Store) -> Iterator[Check]:
    provider = store.settings.provider
    yield from check_workers(store)
    if not provider.is_model:
        yield Check("provider", "ok", f"{provider.kind}, which calls no model")
        return
    from lorelog.extract import jobs, status

    queue = jobs.queue(store)
    worker, *_ = status.report_of(store).workers
    trouble = status.trouble(store, queue)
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
