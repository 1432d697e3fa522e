"""Projects: their names and remotes, the folders they were seen in, their rules and pauses."""

from collections.abc import Sequence

import msgspec

from ledger.database import Database, Row, marks
from ledger.event import Event, is_team
from ledger.kinds import (
    MemorySaved,
    Mode,
    Paused,
    ProjectAliased,
    ProjectCard,
    ProjectKnownAs,
    ProjectLocated,
    ProjectMerged,
    ProjectNamed,
    ProjectRuled,
    ProjectSeen,
    Resumed,
    SessionCard,
    Subject,
)
from ledger.labels import digest
from projections.event_table import EventTable
from projections.reader import IndexReader, RefreshableIndex

_ALIASES = EventTable(
    "aliases",
    [ProjectAliased],
    "project TEXT, remote TEXT, at INTEGER",
    project=lambda body: body.project.id,
    remote=lambda body: body.project.remote,
)
_RULES = EventTable(
    "rules", [ProjectRuled], "subject TEXT, pattern TEXT, mode TEXT, revision INTEGER, at INTEGER"
)
TABLES = (
    _ALIASES,
    _RULES,
    EventTable(
        "locations",
        [ProjectLocated],
        """at INTEGER, project TEXT, name TEXT, remote TEXT, path TEXT, fingerprint TEXT,
           linked INTEGER""",
        project=lambda body: body.project.id,
        name=lambda body: body.project.name,
        remote=lambda body: body.project.remote,
        indexed="path",
    ),
    EventTable(
        "other_names",
        [ProjectSeen],
        "project TEXT, paths TEXT, remotes TEXT",
        paths=lambda body: "\n".join(body.paths),
        remotes=lambda body: "\n".join(body.remotes),
        indexed="project",
    ),
    EventTable(
        "hashed_names",
        [ProjectKnownAs],
        "project TEXT, folders TEXT, remotes TEXT, names TEXT",
        remotes=lambda body: " ".join(body.remotes),
        folders=lambda body: " ".join(body.folders),
        names=lambda body: " ".join(body.names),
    ),
    EventTable(
        "merges",
        [ProjectMerged],
        "project TEXT, target TEXT, merged INTEGER, revision INTEGER",
        target=lambda body: body.into,
    ),
    EventTable[Paused | Resumed](
        "pauses",
        [Paused, Resumed],
        "project TEXT, at INTEGER, paused INTEGER",
        paused=lambda body: isinstance(body, Paused),
    ),
)
# A card has no event of its own: it lives for as long as any event carries it.
SCHEMA = """
CREATE TABLE project_cards (
    project TEXT, name TEXT, remote TEXT, carriers INTEGER NOT NULL,
    PRIMARY KEY (project, name, remote)
) WITHOUT ROWID;
CREATE INDEX project_cards_by_remote ON project_cards (remote);
CREATE INDEX locations_by_fingerprint ON locations (fingerprint)
"""
# A project's highest revision holds. Of two made at once, the one that parts them does.
_MERGED = """
SELECT project, target FROM merges AS one WHERE merged AND NOT EXISTS (
    SELECT 1 FROM merges WHERE project = one.project
    AND (revision, NOT merged, target) > (one.revision, 0, one.target)
)
"""
_LOCATION = "SELECT project, name, remote, path, fingerprint, linked, at FROM locations"

CARRIERS = (MemorySaved, ProjectLocated, ProjectAliased, ProjectNamed, SessionCard)
"""The kinds of event that hold a card."""


class Project(msgspec.Struct, frozen=True):
    """One project as users know it. Records that share a remote, or were merged, are `members`."""

    id: str
    name: str
    remotes: tuple[str, ...]
    members: tuple[str, ...]


class Location(msgspec.Struct, frozen=True):
    project: str
    name: str
    remote: str
    path: str
    fingerprint: str
    linked: bool
    at: int


class ProjectRule(msgspec.Struct, frozen=True):
    subject: Subject
    pattern: str
    mode: Mode


class Pause(msgspec.Struct, frozen=True):
    project: str
    """The ID of the paused project, or empty for all projects."""
    start: int
    end: int | None


def apply(file: Database, events: Sequence[Event]) -> None:
    _count_cards(file, events, +1)


def forget(file: Database, events: Sequence[Event]) -> None:
    _count_cards(file, events, -1)
    file.execute("DELETE FROM project_cards WHERE carriers = 0")


def derived_id(origin: str) -> str:
    """Derive a project's ID from its remote or folder, so that all devices agree on it."""
    return "prj_" + digest(b"project", origin.encode()).hex()[:16]


def card_in(event: Event) -> ProjectCard | None:
    """Return the project card that an event carries, if it has one.

    In a team's pool the remote decides the ID, or a teammate's card could join two of our projects.
    """
    body = event.body
    card = body.project if isinstance(body, CARRIERS) else None
    if card and card.remote and is_team(event.header.scope):
        return ProjectCard(derived_id(card.remote), card.name, card.remote)
    return card


def _count_cards(file: Database, events: Sequence[Event], change: int) -> None:
    cards = map(card_in, events)
    file.execute_many(
        """INSERT INTO project_cards VALUES (?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET carriers = carriers + excluded.carriers""",
        [(card.id, card.name, card.remote, change) for card in cards if card],
    )


def get(index: IndexReader, id: str) -> Project | None:
    cards = [
        ProjectCard(*row)
        for row in index.rows(
            f"""WITH RECURSIVE merged AS MATERIALIZED ({_MERGED}), family (project) AS (
                   SELECT ?
                   UNION
                   SELECT other.project FROM family
                   JOIN project_cards AS own USING (project)
                   JOIN project_cards AS other ON other.remote = own.remote AND own.remote != ''
                   UNION
                   SELECT target FROM family JOIN merged USING (project)
                   UNION
                   SELECT merged.project FROM family JOIN merged ON target = family.project
               )
               SELECT project, name, remote FROM project_cards WHERE project IN family
               ORDER BY project IN (SELECT project FROM merged),
                   project, remote = '', carriers DESC, name""",
            (id,),
        )
    ]
    if not cards:
        return None
    remotes = tuple(dict.fromkeys(card.remote for card in cards if card.remote))
    members = tuple(dict.fromkeys(card.id for card in cards))
    return Project(cards[0].id, cards[0].name, remotes, members)


def members_of(index: IndexReader, id: str) -> tuple[str, ...]:
    """Return all the IDs that a project goes by. An unknown project has only the given one."""
    project = get(index, id)
    return project.members if project else (id,)


def merges(index: IndexReader) -> dict[str, str]:
    """Map the ID of each merged project to the ID of the project that it was merged into."""
    return dict(index.rows(_MERGED))


def merged_with(index: IndexReader, id: str) -> list[str]:
    """Return this project's ID, and those of the others that its latest merge took along."""
    sql = """SELECT DISTINCT project FROM merges WHERE (target, revision) = (
                 SELECT target, revision FROM merges WHERE project = ? ORDER BY 2 DESC, 1 DESC
             )"""
    return [member for (member,) in index.rows(sql, (id,))]


def merge_revision(index: IndexReader) -> int:
    return index.value("SELECT max(revision) FROM merges") or 0


def own_name(index: IndexReader, id: str) -> str:
    """Return a project's own name, even if it has been merged into another."""
    sql = "SELECT name FROM project_cards WHERE project = ? ORDER BY carriers DESC, name"
    return str(index.value(sql, (id,)) or id)


def with_remote(index: IndexReader, remote: str) -> Project | None:
    id = index.value("SELECT project FROM project_cards WHERE remote = ?", (remote,))
    return get(index, id) if id else None


def with_alias(index: IndexReader, remote: str) -> Project | None:
    id = index.value("SELECT project FROM aliases WHERE remote = ?", (remote,))
    return get(index, id) if id else None


def aliases(index: RefreshableIndex, members: Sequence[str]) -> list[tuple[int, str, str]]:
    """Return the time, remote and project ID of each alias that was given to these projects."""
    return _ALIASES.select(index, "at, remote, project", f"project IN ({marks(members)})", members)


def every(index: IndexReader) -> list[Project]:
    ids = index.rows("SELECT DISTINCT project FROM project_cards")
    found = {project for (id,) in ids if (project := get(index, id))}
    return sorted(found, key=lambda project: (project.name.casefold(), project.id))


def last_seen(index: IndexReader, path: str, fingerprint: str) -> Location | None:
    """Return the latest location with this fingerprint, or else one that is still at this path."""
    latest = "ORDER BY position DESC LIMIT 1"
    rows = fingerprint and index.rows(f"{_LOCATION} WHERE fingerprint = ? {latest}", (fingerprint,))
    rows = rows or index.rows(
        f"""{_LOCATION} AS here WHERE path = ? AND (? = '' OR NOT EXISTS (
                SELECT 1 FROM locations WHERE fingerprint = here.fingerprint AND fingerprint != ''
                AND position > here.position
            )) {latest}""",
        (path, fingerprint),
    )
    return Location(*rows[0]) if rows else None


def linked_folders(index: IndexReader) -> list[str]:
    return [path for (path,) in index.rows("SELECT DISTINCT path FROM locations WHERE linked")]


def locations(index: IndexReader, members: Sequence[str]) -> list[Location]:
    """Return the folders that a project was seen in, newest first and one for each path."""
    by_path = {location.path: location for location in history_of(index, members)}
    return sorted(by_path.values(), key=lambda location: -location.at)


def history_at(index: IndexReader, paths: Sequence[str], fingerprint: str) -> list[Location]:
    """Return every location that had one of these paths or this fingerprint, oldest first."""
    where = f"path IN ({marks(paths)}) OR fingerprint = ?"
    rows = index.rows(f"{_LOCATION} WHERE {where} ORDER BY position", (*paths, fingerprint or None))
    return [Location(*row) for row in rows]


def history_of(index: IndexReader, members: Sequence[str]) -> list[Location]:
    """Return every location that a project has had, oldest first."""
    sql = f"{_LOCATION} WHERE project IN ({marks(members)}) ORDER BY position"
    return [Location(*row) for row in index.rows(sql, members)]


def other_names(index: IndexReader, members: Sequence[str]) -> tuple[set[str], set[str]]:
    """Return the further paths and remotes with which a project has been seen."""
    sql = f"SELECT paths, remotes FROM other_names WHERE project IN ({marks(members)})"
    rows = index.rows(sql, members)
    paths, remotes = ({name for row in rows for name in row[n].split("\n") if name} for n in (0, 1))
    return paths, remotes


def seen_in(index: IndexReader, path: str) -> Project | None:
    """Return the project that was last seen with this further path, such as a worktree's."""
    sql = """SELECT project FROM other_names WHERE instr(char(10) || paths || char(10), ?)
             ORDER BY position DESC"""
    id = index.value(sql, (f"\n{path}\n",))
    return get(index, id) if id else None


def every_folder(index: IndexReader) -> list[str]:
    return [path for (path,) in index.rows("SELECT DISTINCT path FROM locations")]


def hashed_names(index: IndexReader) -> list[ProjectKnownAs]:
    found = []
    for id, *lists in index.rows("SELECT project, folders, remotes, names FROM hashed_names"):
        folders, remotes, names = (tuple(listed.split()) for listed in lists)
        found.append(ProjectKnownAs(project=id, folders=folders, remotes=remotes, names=names))
    return found


def rules(index: IndexReader) -> list[ProjectRule]:
    """Return the rules in force: each one's highest revision, or of two such the stricter."""
    rows = index.rows(
        """SELECT subject, pattern, mode FROM rules
           ORDER BY revision, CASE mode WHEN 'off' THEN 3 WHEN 'local' THEN 2 ELSE 1 END, mode"""
    )
    latest = {(subject, pattern): mode for subject, pattern, mode in rows}
    return [
        ProjectRule(subject, pattern, mode) for (subject, pattern), mode in latest.items() if mode
    ]


def rule_history(index: RefreshableIndex) -> list[tuple[int, ProjectRuled]]:
    """Return every change to the rules with its time, oldest first."""
    rows = _RULES.select(index, "at, subject, pattern, mode, revision")
    return [
        (at, ProjectRuled(subject=subject, pattern=pattern, mode=mode, revision=revision))
        for at, subject, pattern, mode, revision in sorted(rows, key=lambda row: row[0])
    ]


def rule_revision(index: IndexReader, subject: Subject, pattern: str) -> int:
    sql = "SELECT max(revision) FROM rules WHERE subject = ? AND pattern = ?"
    return index.value(sql, (subject, pattern)) or 0


def pauses(index: IndexReader) -> list[Pause]:
    changes = index.rows("SELECT project, at, paused FROM pauses ORDER BY position")
    return [Pause(*period) for period in pause_periods(changes)]


def pause_periods(changes: Sequence[Row]) -> list[Row]:
    """Turn rows of (*subject, at, paused) into (*subject, start, end), with None for no end yet."""
    ended: list[Row] = []
    starts: dict[Row, int] = {}
    for change in changes:
        subject, (at, paused) = change[:-2], change[-2:]
        if paused:
            starts.setdefault(subject, at)
        elif subject in starts:
            ended.append((*subject, starts.pop(subject), at))
    return ended + [(*subject, start, None) for subject, start in starts.items()]
