"""Binds a project to a team's pool, so that what is learned in it from now on is shared."""

from collections.abc import Sequence

from ledger.event import PERSONAL, Draft
from ledger.kinds import PoolBound
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from projections import pools, projects
from projections.pools import Binding
from projections.projects import Project

DEFAULT_KINDS = ("decision", "lesson")


def require_bindable(context: ProjectContext) -> None:
    if why := context.denial(gate.TEAM):
        raise why._replace(code="project_local").error("Nothing is shared", context.project.name)


def bind(
    store: Store, context: ProjectContext, pool: bytes, kinds: Sequence[str], *, review: bool
) -> None:
    """Share the project's new memories of these kinds with a pool, in place of any other pool."""
    require_bindable(context)
    with store.writing():
        draft = _binding_draft(store, context.project, pool, kinds, review)
        store.append([*context.unrecorded, draft])


def unbind(store: Store, project: Project) -> None:
    with store.writing():
        if binding := binding_of(store, project.id):
            store.append([_binding_draft(store, project, binding.pool, (), review=False)])


def binding_of(store: Store, project_id: str) -> Binding | None:
    binding = pools.binding(store.index, projects.members_of(store.index, project_id))
    return binding if binding and binding.kinds else None


def bound_to(store: Store, pool: bytes) -> list[tuple[Project, Binding]]:
    found = {
        projects.get(store.index, id) or Project(id, id, (), (id,))
        for id in pools.bound_projects(store.index)
    }
    pairs = ((project, pools.binding(store.index, project.members)) for project in found)
    bound = [(project, b) for project, b in pairs if b and b.kinds and b.pool == pool]
    return sorted(bound, key=lambda pair: (pair[0].name, pair[0].id))


def _binding_draft(
    store: Store, project: Project, pool: bytes, kinds: Sequence[str], review: bool
) -> Draft:
    before = pools.binding(store.index, project.members)
    revision = before.revision + 1 if before else 1
    event = PoolBound(
        project=project.id, pool=pool, kinds=tuple(kinds), review=review, revision=revision
    )
    return Draft(event, PERSONAL)
