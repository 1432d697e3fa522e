"""Which projects recall from each other. A relation holds both ways, and is not passed on."""

from collections.abc import Sequence

from ledger.database import Database
from ledger.event import Event
from ledger.kinds import ProjectRelated
from projections import projects
from projections.projects import Project
from projections.reader import IndexReader

SCHEMA = """
CREATE TABLE relations (
    position INTEGER PRIMARY KEY, project TEXT, other TEXT, related INTEGER, revision INTEGER
)
"""


def apply(file: Database, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(body := event.body, ProjectRelated):
            row = (event.position, body.project, body.other, body.related, body.revision)
            file.execute("INSERT INTO relations VALUES (?, ?, ?, ?, ?)", row)


def forget(file: Database, events: Sequence[Event]) -> None:
    file.execute_many("DELETE FROM relations WHERE position = ?", [(e.position,) for e in events])


def related_to(index: IndexReader, project: Project) -> list[Project]:
    """The highest revision holds. Of two made at once, the one that parts them does."""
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
