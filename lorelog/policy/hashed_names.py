"""Drafts the hashed names by which a restriction follows a project that moves or is erased."""

from collections.abc import Iterable, Iterator

from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import ProjectKnownAs
from lorelog.policy import patterns, places, restrictions
from lorelog.policy.places import Place
from lorelog.policy.restrictions import Restrictions
from lorelog.policy.snapshot import HAS_CHECKOUTS, HAS_NO_CHECKOUTS, Holder, Policy, holder_id
from lorelog.system.files import folder_fingerprint


def new_names(policy: Policy, place: Place) -> list[Draft]:
    """Draft the names of a place that the restrictions in force there do not have yet."""
    if not policy.holders or place.doubt not in ("", "remote"):
        return []
    ruled = {holder_id(rule) for rule in policy.rules if rule.mode != "normal"}
    paused = {pause.project for pause in policy.pauses if pause.end is None}
    found, drafts = restrictions.at_place(policy, place), list[Draft]()
    inherited = holder_id(found.rule) if found.rule and _is_for_all_of(found, place) else ""
    for holder in filter(None, map(policy.holders.get, sorted({*found.holders, inherited}))):
        is_shared = holder.id in ruled or bool(holder.forbidden)
        if is_the_same_project(holder, place) and (is_shared or holder.id in paused):
            drafts += _as_its_own(holder, place, PERSONAL if is_shared else DEVICE)
        elif holder.forbidden or holder.id in paused or holder.id == inherited:
            drafts += _as_inside(holder, place)
    return drafts


def is_the_same_project(holder: Holder, place: Place) -> bool:
    """Whether the place has the holder's ID, folder or remote, and not only its path."""
    own = {*map(places.folder_hash, place.fingerprints), *places.remote_hashes(place.remotes)}
    return not {holder.id, *holder.folders, *holder.remotes}.isdisjoint({*own, *place.members})


def without_checkouts(holder_ids: Iterable[str], scope: bytes) -> list[Draft]:
    """Draft the note that holders have no worktrees to look out for, unless a checkout is seen."""
    return [
        Draft(ProjectKnownAs(project=id, names=(HAS_NO_CHECKOUTS,)), scope) for id in holder_ids
    ]


def for_all_below(holder_id: str, folders: Iterable[str]) -> list[Draft]:
    """Draft the names by which a rule for `FOLDER/*` follows that folder."""
    names = _sorted(map(places.below_hash, filter(None, map(folder_fingerprint, folders))))
    return [Draft(ProjectKnownAs(project=holder_id, names=names))] if names else []


def _is_for_all_of(found: Restrictions, place: Place) -> bool:
    """Whether a rule surely restricts the place's whole checkout, and not only one folder in it."""
    if found.rule is None or found.is_doubtful or found.mode == "normal":
        return False
    return found.rule.subject != "path" or any(patterns.deciding([found.rule], place.paths[-1:]))


def _as_its_own(holder: Holder, place: Place, scope: bytes) -> Iterator[Draft]:
    folders = {*map(places.folder_hash, place.fingerprints)}
    names = {*map(places.path_hash, _roots(place)), *_marks(place)}
    if not place.is_checkout:
        names.update(map(places.beside_hash, place.paths[-1:]))
    if not folders | names <= holder.stored:
        here = ProjectKnownAs(project=holder.id, folders=_sorted(folders), names=_sorted(names))
        yield Draft(here)
    remotes = places.remote_hashes(place.remotes)
    if not remotes <= holder.stored:
        known = ProjectKnownAs(project=holder.id, remotes=_sorted(remotes), names=(HAS_CHECKOUTS,))
        yield Draft(known, scope)


def _as_inside(holder: Holder, place: Place) -> Iterator[Draft]:
    names = {*map(places.inside_hash, place.fingerprints), *_marks(place)}
    names.update(places.path_hash(root) for root in _roots(place) if root != place.paths[-1])
    if new := names - holder.stored:
        yield Draft(ProjectKnownAs(project=holder.id, names=_sorted(new)))


def _roots(place: Place) -> set[str]:
    return {place.checkout.root, place.checkout.main} if place.checkout else set()


def _marks(place: Place) -> list[str]:
    called = [*map(places.called_hash, (*place.paths[-1:], *place.remotes[:1]))]
    return [*filter(None, [*called, place.copy_hash, HAS_CHECKOUTS if place.is_checkout else ""])]


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names))
