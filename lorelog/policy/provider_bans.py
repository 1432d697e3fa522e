"""Decides which model providers a project's text may be sent to."""

from ledger.event import PERSONAL, Draft
from ledger.kinds import ProvidersForbidden
from lorelog.config.providers import Provider
from lorelog.policy.project_context import ProjectContext, context_with_id
from lorelog.store import Store
from projections import extraction
from projections.index import Index


def objection(index: Index, context: ProjectContext, provider: Provider) -> str:
    """Why nothing of this project may go to that provider, if so."""
    if context.mode == "off":
        return "the project is off"
    if provider.kind in extraction.forbidden_in(index, context.project.members):
        return f"the project forbids {provider.kind}"
    if context.mode == "local" and not provider.on_this_machine:
        return "the project is local, and the provider is not on this machine"
    return ""


def is_barred(store: Store, project_id: str, provider: Provider) -> bool:
    """Whether a memory's own project objects. The global memories have none."""
    context = context_with_id(store.index, store.settings, project_id)
    return bool(context and objection(store.index, context, provider))


def distiller_of(index: Index, context: ProjectContext, provider: Provider) -> str:
    """The provider's kind or, if the project bars it, the rules, which send nothing anywhere."""
    return "rules" if provider.is_model and objection(index, context, provider) else provider.kind


def forbid(store: Store, context: ProjectContext, kinds: set[str], *, undo: bool) -> list[str]:
    """Returns all that the project forbids now."""
    with store.writing():
        before = extraction.forbidden_in(store.index, context.project.members)
        after = sorted(before - kinds if undo else before | kinds)
        if set(after) != before:
            revision = extraction.forbidding_revision(store.index) + 1
            word = ProvidersForbidden(
                project=context.project.id, kinds=tuple(after), revision=revision
            )
            store.append([*context.unrecorded, Draft(word, PERSONAL)])
    return after
