"""Tells a user of the built-in rules, once, that their own agent can keep better notes."""

from lorelog.config.providers import OWN_PROGRAMS, Provider
from lorelog.store.state import State

_MADE = "offered notes by the agent"
_OFFER = (
    "lorelog can now have your own agent keep short notes of what your sessions teach, which its "
    "built-in rules mostly miss. `lorelog init` shows what that would send, and asks."
)


def note_made(state: State) -> None:
    state.set_milestone(_MADE, 1)


def take(state: State, provider: Provider, agent: str) -> str:
    """Return the offer to show as a session starts, if it is due, and never again afterwards."""
    is_an_old_user = state.execute("SELECT 1 FROM transcripts WHERE cursor NOTNULL LIMIT 1")
    if provider.kind != "rules" or agent not in OWN_PROGRAMS or state.milestone(_MADE):
        return ""
    note_made(state)
    return _OFFER if is_an_old_user else ""
