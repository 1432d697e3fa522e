"""Decides which model providers a project's text may be sent to."""

from ledger.event import PERSONAL, Draft
from ledger.kinds import ProvidersForbidden
from lorelog.config.providers import Provider
from lorelog.policy.project_context import ProjectContext, context_with_id
from lorelog.store import Store
from projections import extraction
from projections.index import Index


def refusal_reason(index: Index, context: ProjectContext, provider: Provider) -> str:
    """The reason why the project's text may not go to the provider, or "" if it may."""
    if context.mode == "off":
        return "the project is off"
    if provider.kind in extraction.forbidden_in(index, context.project.members):
        return f"the project forbids {provider.kind}"
    if context.mode == "local" and not provider.on_this_machine:
        return "the project is local, and the provider is not on this machine"
    return ""


def is_barred(store: Store, project_id: str, provider: Provider) -> bool:
    """Whether the project with this ID bars the provider. Global memories bar none."""
    context = context_with_id(store.index, store.settings, project_id)
    return bool(context and refusal_reason(store.index, context, provider))


def distiller_of(index: Index, context: ProjectContext, provider: Provider) -> str:
    """The kind of provider that distils the project: this one, or "rules" if it is barred."""
    return (
        "rules" if provider.is_model and refusal_reason(index, context, provider) else provider.kind
    )


def forbid(store: Store, context: ProjectContext, kinds: set[str], *, undo: bool) -> list[str]:
    """Forbid kinds of provider for a project, or `undo` that. Returns all now forbidden."""
    with store.writing():
        before = extraction.forbidden_in(store.index, context.project.members)
        after = sorted(before - kinds if undo else before | kinds)
        if set(after) != before:
            revision = extraction.forbidding_revision(store.index) + 1
            event = ProvidersForbidden(
                project=context.project.id, kinds=tuple(after), revision=revision
            )
            store.append([*context.unrecorded, Draft(event, PERSONAL)])
    return after
