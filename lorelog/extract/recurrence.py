"""Learns from what comes back: a failure or a request that earlier sessions had too."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ledger.event import Draft
from ledger.kinds import MemorySeen, Prompt, ToolUse
from lorelog.capture.sites import Site
from lorelog.extract.explicit import steps_at
from lorelog.extract.filter.sifting import sift
from lorelog.extract.findings import Finding, Step
from lorelog.extract.harvest import Harvest
from lorelog.extract.rules import reports, traps
from lorelog.extract.rules.lessons import error_in
from lorelog.extract.rules.paths import without_local_paths
from lorelog.extract.rules.remarks import Remark, closest, key_of, remarks_in, repeats_of
from lorelog.memory import sightings
from lorelog.store import Store
from lorelog.times import SECOND
from projections import match, memory_queries, session_queries
from projections.memory_queries import EVERY_STATE, Filter, Memory

ORIGIN = "rules"

_MOST_PROMPTS = 600
_MOST_READ = 4 * _MOST_PROMPTS
_MOST_KNOWN = 500
_MOST_FAILURES = 40
_MOST_QUOTED = 8
_ENOUGH = 3
"""A remark is kept once its weight and what its repeats add come to this."""
_FOR_A_REPEAT = 2
_NOT_REMARKS = ("answer", "slash")
_SAME_MOMENT = 30 * SECOND


class _Said(NamedTuple):
    remark: Remark
    step: Step
    opens_session: bool


ReadPrompts = dict[int, tuple[Step, tuple[Remark, ...]] | None]
"""Earlier prompts by position, so that each window of an import need not read them again."""


class Recurrence:
    """For one window of one session. It adds to a harvest, and sees only what is committed."""

    def __init__(self, store: Store, harvest: Harvest, site: Site, read: ReadPrompts) -> None:
        self._store, self._harvest, self._site = store, harvest, site
        self._read = read
        self._projects = site.project.members
        self._done: set[str] = set()
        """The keys of the failures, and the IDs of the notes, dealt with here."""
        self._quoted: list[str] = []

    def add_failures(self, mended: Sequence[Finding]) -> None:
        """One lesson for each error or remedy. A tentative fix counts only if the error recurs."""
        lessons = self._known("lesson") if mended else []
        known = {name: m for m in reversed(lessons) for name in _names_of(m.body)}
        for finding in sorted(mended, key=lambda finding: finding.tentative):
            names, failure = _names_of(finding.body), finding.sources[0]
            if not self._done.isdisjoint(names):
                continue
            if same := next((known[name] for name in names if name in known), None):
                self._see(same, failure)
            elif (earlier := self._earlier_failures(names[0], failure)) or not finding.tentative:
                self._add(replace(finding, tentative=False), earlier)
            self._done.update(names)

    def add_remarks(self, steps: Sequence[Step], fresh_from: int, told: Sequence[Finding]) -> None:
        """Quote what sounds like a rule, or is asked again and again. `told` is kept already."""
        taken = {finding.sources[0].id for finding in told}
        prompts = [at for at in range(fresh_from, len(steps)) if _is_own_words(steps[at])]
        if not any(remarks_in(steps[at].capture.text) for at in prompts):
            return
        earlier = self._earlier_remarks(steps[prompts[-1]])
        keys = [said.remark.key for said in earlier]
        known = {key_of(memory.title): memory for memory in reversed(self._known("preference"))}
        for at in prompts:
            step, reply = steps[at], reports.reply_to(steps, at)
            is_first = not any(each.is_typed for each in steps[:at])
            was_agreed = bool(reply and reports.AGREES.match(reply.capture.text))
            for remark in remarks_in(step.capture.text):
                if twin := closest(remark.key, known):
                    self._see(known[twin], step)
                elif len(self._quoted) == _MOST_QUOTED:
                    return
                elif step.id not in taken and not closest(remark.key, self._quoted):
                    repeats = [earlier[place] for place in repeats_of(remark.key, keys)]
                    self._weigh(_Said(remark, step, is_first), repeats, was_agreed, known)

    def _weigh(
        self, said: _Said, repeats: list[_Said], was_agreed: bool, known: dict[str, Memory]
    ) -> None:
        for each in repeats:  # Its wording may have drifted from the one that was quoted.
            if each.remark.key in known:
                self._see(known[each.remark.key], said.step)
                return
        occasions = _one_for_each_occasion([said, *repeats], said.step)
        # A request that opens its sessions starts a task. One that follows adds a step left out.
        launches = sum(each.opens_session and _is_whole(each) for each in occasions)
        repeated = max(0, len(occasions) - 1 - launches)
        weight = said.remark.signs - said.remark.countersigns + was_agreed
        weight += _FOR_A_REPEAT * repeated if repeated else -said.opens_session
        if weight < _ENOUGH or (said.remark.countersigns and not repeated):
            return
        quote = without_local_paths(said.remark.text, said.step.capture, typed=True)
        finding = Finding(
            kind="preference",
            title=f"“{quote}”",
            body="",
            sources=(said.step,),
            from_person=True,
            stated=False,
            tentative=not repeated,
            general=bool(repeated),
        )
        self._add(finding, [each.step for each in occasions[1:]])
        self._quoted.append(said.remark.key)

    def _add(self, finding: Finding, earlier: Sequence[Step]) -> None:
        if memory := self._harvest.add(finding, self._site, ORIGIN):
            self._harvest.drafts += [self._sighting(memory.id, step) for step in earlier]

    def _see(self, memory: Memory, step: Step) -> None:
        """A correction of the note is seen in its place. What was retracted stays so."""
        latest: Memory | None = memory
        for _ in range(_MOST_KNOWN):
            if not (latest and latest.state == "superseded"):
                break
            later = memory_queries.successors(self._store.index, latest.id)
            latest = memory_queries.get(self._store.index, later[0])
        if latest and latest.state == "current" and latest.id not in self._done:
            self._done.add(latest.id)
            if not sightings.was_seen_in(self._store, latest, step.capture.session):
                seen = self._sighting(latest.id, step)
                self._harvest.drafts += sightings.seen_again(self._store, latest, seen)

    def _sighting(self, id: str, step: Step) -> Draft:
        where = step.capture
        seen = MemorySeen(memory=id, agent=where.agent, session=where.session, sources=(step.id,))
        return Draft(seen, self._site.scope, step.at)

    def _known(self, kind: str) -> list[Memory]:
        """Newest first, in every state."""
        only = Filter(projects=self._site.visible, states=EVERY_STATE, kinds=(kind,), trusted=())
        found = memory_queries.latest(self._store.index, only, _MOST_KNOWN)
        return [memory for memory in found if kind != "lesson" or error_in(memory.body)]

    def _earlier_failures(self, key: str, failure: Step) -> list[Step]:
        """One from each other session that met this error before."""
        words = [word for word in key.split() if word.isalpha()][:6]
        if not words:
            return []
        only = session_queries.Filter(projects=self._projects, until=failure.at, role="tool")
        expression = match.all_of(map(match.phrase, words))
        positions = session_queries.newest_matching(
            self._store.index, expression, only, _MOST_FAILURES
        )
        found = {
            step.capture.session: step
            for step in steps_at(self._store, positions).values()
            if isinstance(step.capture, ToolUse)
            and traps.error_key(without_local_paths(traps.error_of(step.capture), step.capture))
            == key
        }
        return [step for session, step in found.items() if session != failure.capture.session]

    def _earlier_remarks(self, last: Step) -> list[_Said]:
        only = session_queries.Filter(projects=self._projects, until=last.at)
        positions = session_queries.newest_prompts(self._store.index, only, _MOST_PROMPTS)
        if len(self._read) > _MOST_READ:
            self._read.clear()
        new = steps_at(self._store, [at for at in positions if at not in self._read])
        sifted = sift(self._store, [*new.values()]).steps
        own = {
            step.id: (step, remarks_in(step.capture.text)) for step in sifted if _is_own_words(step)
        }
        self._read.update((at, own.get(step.id)) for at, step in new.items())
        found, begun = [], set[str]()
        for step, remarks in filter(None, map(self._read.get, reversed(positions))):
            if (session := step.capture.session) != last.capture.session:
                found += [_Said(remark, step, session not in begun) for remark in remarks]
                begun.add(session)
        return found


def _names_of(lesson: str) -> list[str]:
    """The error of a lesson's body and, if that was a command of its own, the remedy."""
    _, ran, remedy = lesson.partition("That went away after running ")
    return [traps.error_key(error_in(lesson)), *([remedy] if ran else [])]


def _is_own_words(step: Step) -> bool:
    """An answer in a dialog is the agent's wording, and a command's arguments are no request."""
    return (
        step.is_typed and isinstance(step.capture, Prompt) and step.capture.via not in _NOT_REMARKS
    )


def _is_whole(said: _Said) -> bool:
    return 2 * len(said.remark.text) > len(said.step.capture.text)


def _one_for_each_occasion(repeats: Sequence[_Said], latest: Step) -> list[_Said]:
    """A session counts once. So does a prompt that a fork copied, or that several agents got."""
    kept: list[_Said] = []
    for said in (each for each in repeats if each.step.at <= latest.at):
        step = said.step
        if not any(
            other.step.capture.session == step.capture.session
            or (
                other.step.capture.text == step.capture.text
                and abs(other.step.at - step.at) < _SAME_MOMENT
            )
            for other in kept
        ):
            kept.append(said)
    return kept
