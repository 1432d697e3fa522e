"""Decides whether something may be recorded, recalled or sent. All privacy checks are here."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from ledger.errors import LorelogError
from ledger.event import now
from ledger.kinds import Mode
from lorelog.config.providers import Provider
from lorelog.policy import restrictions
from lorelog.policy.places import Place
from lorelog.policy.restrictions import Restrictions
from lorelog.policy.snapshot import Policy


class Origin(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """Where something comes from. It may go only where all its places and projects allow."""

    places: tuple[Place, ...] = ()
    projects: tuple[str, ...] = ()
    """The IDs of whole projects."""
    agent: str = ""
    session: str = ""
    at: int | None = None
    """When it happened. None for what is stored already, which no pause concerns."""
    source: Literal["", "transcript", "live", "retelling"] = ""
    """A transcript's dates are not trusted, and a `live` one is also under the rules of its time.

    A retelling is another tool's note on a session, and may draw on any earlier part of that.
    """
    private: bool = False
    everywhere: bool = False
    """It is of no known project, as a global memory is. Every project's pause then covers it."""
    device_only: bool = False
    """It is stored for this device alone."""


def joined(origins: Iterable[Origin]) -> Origin:
    """The origin of stored things that are sent together."""
    each = [*origins]
    places = tuple({place: None for origin in each for place in origin.places})
    return Origin(places=places, projects=tuple({id for origin in each for id in origin.projects}))


def happening_now(origin: Origin, agent: str = "", session: str = "") -> Origin:
    return replace(origin, agent=agent, session=session, at=now(), source="transcript")


class Sink(NamedTuple):
    """Where something is to go."""

    kind: Literal["record", "recall", "model", "embedder", "devices", "team", "ssh", "file"]
    leaves_device: bool = False
    provider: str = ""
    """A model's kind of provider."""


EMBEDDER = Sink("embedder", True)
"""An embedding server on another machine. One on this machine only indexes what is stored."""
TO_REPOSITORY = Sink("file", True)
"""A page for readers, in a checkout that may be pushed. Any other file is its owner's own."""
RECORD, RECALL = Sink("record"), Sink("recall")
DEVICES, TEAM, SSH = Sink("devices", True), Sink("team", True), Sink("ssh", True)


def to_model(provider: Provider) -> Sink:
    return Sink("model", not provider.on_this_machine, provider.kind)


class Denial(NamedTuple):
    code: str
    reason: str
    """A clause that can follow "since"."""
    hint: str = ""

    def error(self, consequence: str, project: str = "") -> LorelogError:
        """An error whose message starts with the `consequence`, such as "Nothing was saved"."""
        named = f"the project {project}".strip()
        reason = re.sub("^(?:its|the) project", lambda _: named, self.reason)
        return LorelogError(self.code, f"{consequence}, since {reason}.", self.hint)


_ON = "`lorelog project set normal` or `lorelog project set local` switches it on."
OFF = Denial("project_off", "its project is off", _ON)
MAY_BE_OFF = Denial(
    "project_off",
    "its folder is gone or unknown, and may have been in a project that is off",
    "If it was not, run `lorelog project set normal --path FOLDER`.",
)
PAUSED_NOW = Denial("paused", "capture is paused", "`lorelog resume` ends the pause.")
PAUSED_THEN = Denial("paused", "it happened during a pause")
LOCAL = Denial(
    "project_local", "the project is local", "`lorelog project set normal` changes that."
)
STRICTER = Denial("not_allowed", "it reaches into a project with stricter rules")
PRIVATE = Denial("private", "the memory is private", "Save a new one to share.")
GLOBAL_MEMORY = Denial("private", "the memory is not this project's")
DEVICE_ONLY = Denial("project_local", "the memory is kept on this device")


def decide(policy: Policy, origin: Origin, sink: Sink) -> Denial | None:
    """Return why something from this origin may not go to the sink, or None if it may."""
    found = restrictions_on(policy, origin)
    if found.mode == "off":
        return MAY_BE_OFF if found.is_doubtful else OFF
    if sink.kind == "record" and _was_off(policy, origin):
        return OFF
    if sink.provider and sink.provider in forbidden_by(policy, found):
        return Denial("not_allowed", f"the project forbids {sink.provider}")
    if sink.leaves_device and (found.mode != "normal" or _has_a_restricted_part(policy, origin)):
        return LOCAL
    if sink.kind in ("record", "model") or sink.leaves_device:
        return _pause_over(policy, origin, found) or _by_the_memory(origin, sink)
    return None


def decide_visit(policy: Policy, visited: Origin, host: Origin) -> Denial | None:
    """Return why something from one origin may not be stored as another's, under its rules."""
    if why := decide(policy, visited, RECORD):
        return why
    theirs, ours = restrictions_on(policy, visited), restrictions_on(policy, host)
    is_kept_here = theirs.mode == "local" and ours.mode == "normal"
    bars_more = not forbidden_by(policy, theirs) <= forbidden_by(policy, ours)
    return STRICTER if is_kept_here or bars_more else None


def restrictions_on(policy: Policy, origin: Origin) -> Restrictions:
    each = [restrictions.at_place(policy, place) for place in origin.places]
    each += [restrictions.of_project(policy, id) for id in origin.projects if id]
    return restrictions.strictest(each)


def mode_of(policy: Policy, origin: Origin) -> Mode:
    return restrictions_on(policy, origin).mode or "normal"


def is_paused(policy: Policy, origin: Origin) -> bool:
    return _pause_over(policy, happening_now(origin), restrictions_on(policy, origin)) is PAUSED_NOW


def forbidden_by(policy: Policy, found: Restrictions) -> set[str]:
    holders = filter(None, map(policy.holders.get, found.holders))
    return {kind for holder in holders for kind in holder.forbidden}


def _has_a_restricted_part(policy: Policy, origin: Origin) -> bool:
    """Whether a path rule restricts another checkout of one of the origin's projects."""
    ids = [id for place in origin.places for id in place.members[:1]] if policy.holders else []
    wholes = (restrictions.of_project(policy, id) for id in ids)
    return any(whole.rule and whole.mode != "normal" and not whole.is_doubtful for whole in wholes)


def _was_off(policy: Policy, origin: Origin) -> bool:
    changes = policy.later_changes(origin.at or 0) if origin.source == "live" else 0
    return bool(changes) and any(
        restrictions.at_place(policy, place, changes).mode == "off" for place in origin.places
    )


def _pause_over(policy: Policy, origin: Origin, found: Restrictions) -> Denial | None:
    if (at := origin.at) is None or not (policy.pauses or policy.agent_pauses):
        return None
    spans = [
        *(
            (pause.start, pause.end)
            for pause in policy.pauses
            if not pause.project or pause.project in found.holders or origin.everywhere
        ),
        *(
            (pause.start, None if pause.session and origin.source == "retelling" else pause.end)
            for pause in policy.agent_pauses
            if pause.covers(origin.agent, origin.session)
        ),
    ]
    if origin.source in ("transcript", "live") and any(end is None for _, end in spans):
        return PAUSED_NOW
    return PAUSED_THEN if any(start <= at <= (end or at) for start, end in spans) else None


def _by_the_memory(origin: Origin, sink: Sink) -> Denial | None:
    is_for_a_remote_model = sink.kind == "model" and sink.leaves_device
    if origin.private and (sink.kind in ("team", "file") or is_for_a_remote_model):
        return PRIVATE
    if origin.everywhere and sink.kind == "file":
        return GLOBAL_MEMORY
    if origin.device_only and (is_for_a_remote_model or sink.kind == "team"):
        return DEVICE_ONLY
    return None
