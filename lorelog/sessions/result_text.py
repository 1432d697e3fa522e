"""Words the results of a search of sessions, for the command and for the service alike."""

from collections.abc import Iterator

from lorelog.recall.turn_search import TurnHit, TurnResults
from lorelog.sessions.catalogue import Overview
from lorelog.text import times


def notes_on(found: TurnResults) -> Iterator[str]:
    if why := found.fallback:
        yield f"Searched by words alone. {why['message']} {why['hint']}"
    if not found.hits:
        yield "Nothing found."
    elif found.match == "any":
        yield "No turn has every word. These come closest."


def describe(hit: TurnHit) -> str:
    heading = (hit.session, hit.agent, times.shown(hit.time), hit.role, number(hit), location(hit))
    return f"{'  '.join(filter(None, heading))}\n  {hit.snippet}"


def number(found: TurnHit | Overview) -> str:
    return f"#{found.number}" if found.number and not found.remote else ""


def location(found: TurnHit | Overview) -> str:
    """Say which machine a session is on, and whether its transcript is gone."""
    places = [f"card from {found.card_from}" if found.card_from else ""]
    places += ["transcript gone"] if found.missing else []
    return " ".join(filter(None, [*places, f"on {found.remote}" if found.remote else ""]))
