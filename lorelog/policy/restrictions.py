"""Works out which of a policy's restrictions reach a place or a whole project."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from ledger.kinds import Mode
from lorelog.policy import patterns
from lorelog.policy.places import PROVIDER_FOLDER, Place, beside_hash, remote_hashes
from lorelog.policy.snapshot import Policy, holder_id
from projections.projects import ProjectRule

_OBSERVER_FOLDER = "/.claude-mem/observer-sessions"
"""Where claude-mem has a model read other sessions, whatever their projects' rules."""
_STRICTEST_FIRST = ("off", "local", "normal", None)
_MOST_VERDICTS = 2_000


class Restrictions(NamedTuple):
    mode: Mode | None = None
    """None if no rule gives one."""
    rule: ProjectRule | None = None
    """The rule behind the mode."""
    is_doubtful: bool = False
    """The mode holds only because the place may have been that rule's."""
    holders: frozenset[str] = frozenset()
    """The IDs of the projects whose pauses and barred providers hold here."""


def at_place(policy: Policy, place: Place, changes: int = 0) -> Restrictions:
    """The restrictions at a place, under the rules as they were before the latest `changes`."""
    if (key := (place, changes)) not in policy.verdicts:
        if len(policy.verdicts) >= _MOST_VERDICTS:
            policy.verdicts.clear()
        found = _under(policy, place, policy.rules_before(changes))
        policy.verdicts[key] = _by_default(found, policy.opt_in and place.needs_opt_in)
    return cast(Restrictions, policy.verdicts[key])


def of_project(policy: Policy, id: str) -> Restrictions:
    """The restrictions of a whole project.

    What was learned in a restricted part cannot be told from the rest, so one such part keeps the
    whole project on the device. It is off only if all of it is.
    """
    if id not in policy.verdicts:
        parts = [_under(policy, part, policy.rules) for part in policy.parts_of(id)]
        whole = strictest(parts)
        modes = {part.mode for part in parts if part.mode or not policy.opt_in}
        if whole.mode == "off" and modes != {"off"}:
            whole = whole._replace(mode="local")
        policy.verdicts[id] = _by_default(whole, policy.opt_in)
    return cast(Restrictions, policy.verdicts[id])


def strictest(each: Sequence[Restrictions]) -> Restrictions:
    if len(each) < 2:
        return each[0] if each else Restrictions("normal")
    first = min(each, key=lambda one: (_STRICTEST_FIRST.index(one.mode), one.is_doubtful))
    return first._replace(holders=frozenset(id for one in each for id in one.holders))


def _under(policy: Policy, place: Place, rules: Sequence[ProjectRule]) -> Restrictions:
    """A project's own rule decides. Without one, the strictest that reaches any name does."""
    if any(f"/{PROVIDER_FOLDER}" in path or _OBSERVER_FOLDER in path for path in place.paths):
        return Restrictions("off")
    own_ids = {*place.members, *remote_hashes(place.remotes)}
    own = [rule for rule in rules if rule.subject == "project" and rule.pattern in own_ids]
    reaching = {h.id for h in policy.holders.values() if not h.names.isdisjoint(place.hashed)}
    possible = set() if own else {*_possible_holders(policy, place, rules)}
    found = [Restrictions(r.mode, r) for r in own or _reaching_rules(place, rules, reaching)]
    found += [
        Restrictions(rule.mode, rule, is_doubtful=True)
        for rule in rules
        if possible and rule.mode != "normal" and holder_id(rule) in possible
    ]
    return strictest([Restrictions(holders=frozenset(reaching | possible)), *found])


def _reaching_rules(
    place: Place, rules: Sequence[ProjectRule], holders: set[str]
) -> Iterator[ProjectRule]:
    names: dict[str, Sequence[str]] = {"path": place.paths, "remote": place.remotes, "project": ()}
    for subject, others in (("path", place.other_paths), ("remote", place.other_remotes)):
        of_subject = [rule for rule in rules if rule.subject == subject]
        yield from patterns.deciding(of_subject, names[subject])
        yield from _restricting(patterns.deciding(of_subject, others))
    for rule in _restricting(rules) if holders else ():
        # A pattern that still covers the place has had its say, and may have lost to a longer one.
        is_left_behind = not any(patterns.covers(rule, name) for name in names[rule.subject])
        if is_left_behind and holder_id(rule) in holders:
            yield rule


def _possible_holders(policy: Policy, place: Place, rules: Sequence[ProjectRule]) -> Iterator[str]:
    """Yield the holders that a place may belong to, for all that is known of it."""
    if place.doubt:
        yield from (holder_id(rule) for rule in rules if rule.subject == "remote")
    # A plain folder may have had this name between two renames.
    beside = {*map(beside_hash, place.paths[-1:])} if place.doubt == "checkout" else set()
    for holder in policy.holders.values():
        if (
            place.doubt == "project"
            or (place.doubt == "checkout" and holder.may_have_checkouts)
            or not beside.isdisjoint(holder.names)
            or (place.doubt == "name" and not holder.stored)
        ):
            yield holder.id


def _restricting(rules: Iterable[ProjectRule]) -> Iterator[ProjectRule]:
    return (rule for rule in rules if rule.mode != "normal")


def _by_default(found: Restrictions, is_off: bool) -> Restrictions:
    """Give the default mode to a place without one. Doubt about `local` is no opting in."""
    if found.mode is None or (is_off and found.is_doubtful):
        return Restrictions("off" if is_off else "normal", holders=found.holders)
    return found
