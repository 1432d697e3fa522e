"""Charts of what was learned and injected, what it cost, and how the backends compare."""

from collections import Counter
from datetime import date, timedelta

from ledger.event import now
from ledger.kinds import MEMORY_KINDS
from lorelog.app import report
from lorelog.recall import backend_comparison, hook_usage, replay
from lorelog.text.times import DAY
from lorelog.ui import charts
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View
from projections import memory_counts, ratings, session_queries

_PERIODS = (7, 30, 90)
_PROMPTS_COMPARED = 100
_OCCASIONS = {
    "prompt": "With prompts",
    "frame": "At the start",
    "search": "Before searches",
    "fix": "After errors",
}
_KINDS: dict[str, str] = {kind: kind.title() for kind in MEMORY_KINDS}
_VERDICTS = {"useful": "Useful", "irrelevant": "Irrelevant", "wrong": "Wrong"}
_UP_TO_MILLISECONDS = (1, 2, 5, 10, 20, 50, 100, 200, 500)

pages = Pages()


@pages.get("/insights")
def insights(request: PageRequest) -> View:
    store = request.store
    period = request.number("days", usual=30, least=2, most=max(_PERIODS))
    first = now() // DAY - period + 1
    days = {day: _name_of(day) for day in range(first, first + period)}
    used = hook_usage.since(store.state, first)
    prompts = [row for row in used if row.occasion == "prompt"]
    speeds = Counter[int]()
    for row in prompts:
        speeds[row.step] += row.calls
    injections = [(row.day, row.occasion, row.injections) for row in used]
    tokens = [(row.day, row.occasion, row.tokens) for row in used]
    values = {
        "period": period,
        "periods": _PERIODS,
        "week": report.of_last(store, 7),
        "learned": charts.stacked(days, _KINDS, memory_counts.by_day(store.index, first)),
        "injected": charts.stacked(days, _OCCASIONS, injections),
        "tokens": charts.stacked(days, _OCCASIONS, tokens),
        "feedback": charts.stacked(days, _VERDICTS, ratings.by_day(store.index, first * DAY)),
        "latency": _histogram(speeds),
        "prompts": speeds.total(),
        "answered": sum(row.injections for row in prompts),
        "median": hook_usage.latency_percentile(speeds, 0.5),
        "p95": hook_usage.latency_percentile(speeds, 0.95),
        "comparison": backend_comparison.latest(store.state),
        "projects": request.projects,
    }
    return View("insights.html", values)


@pages.post("/insights/compare")
def compare(request: PageRequest) -> Redirect:
    """Compare the backends on past prompts. A model's judging costs, so is left to the command."""
    store, context = request.store, request.projects.chosen_context()
    only = session_queries.SessionFilter(projects=context.project.members)
    if not (prompts := replay.recorded_prompts(store, only, _PROMPTS_COMPARED)):
        return Redirect("/insights", f"No prompts are recorded in {context.project.name}.")
    backend_comparison.run(store, context, prompts)
    return Redirect("/insights#backends")


def _name_of(day: int) -> str:
    when = date(1970, 1, 1) + timedelta(day)
    return f"{when.day} {when:%b}"


def _histogram(speeds: Counter[int]) -> charts.Chart:
    labels = [*(f"≤{bound}" for bound in _UP_TO_MILLISECONDS), "more"]
    amounts = (
        (sum(hook_usage.duration_of(step) > bound for bound in _UP_TO_MILLISECONDS), "", calls)
        for step, calls in speeds.items()
    )
    return charts.stacked(dict(enumerate(labels)), {"": "Prompts"}, amounts)
