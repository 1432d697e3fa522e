"""Which projects recall from each other. A relation holds both ways, and is not passed on."""

from ledger.kinds import ProjectRelated
from projections import projects
from projections.event_table import EventTable
from projections.projects import Project
from projections.reader import IndexReader

TABLE = EventTable(
    "relations", [ProjectRelated], "project TEXT, other TEXT, related INTEGER, revision INTEGER"
)


def related_to(index: IndexReader, project: Project) -> list[Project]:
    """Return the projects that are related to this one.

    The highest revision holds. Of two made at once, the one that ends the relation does.
    """
    latest: dict[Project, bool] = {}
    for one, other, related in index.rows(
        "SELECT project, other, related FROM relations ORDER BY revision, related DESC"
    ):
        if (one in project.members) != (other in project.members) and (
            sibling := projects.get(index, other if one in project.members else one)
        ):
            latest[sibling] = related
    return sorted((sibling for sibling in latest if latest[sibling]), key=lambda found: found.id)


def revision(index: IndexReader) -> int:
    return index.value("SELECT max(revision) FROM relations") or 0
