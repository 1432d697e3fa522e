"""Projects: their names and remotes, the folders they were seen in, their rules and pauses."""

from collections.abc import Sequence

import msgspec

from ledger.database import Database, marks
from ledger.event import Event, is_team
from ledger.kinds import (
    MemorySaved,
    Mode,
    Paused,
    ProjectAliased,
    ProjectCard,
    ProjectLocated,
    ProjectMerged,
    ProjectNamed,
    ProjectRuled,
    Resumed,
    SessionCard,
    Subject,
)
from ledger.labels import digest
from projections.reader import IndexReader

# A card has no event of its own: it lives for as long as any event carries it.

SCHEMA = """
CREATE TABLE project_cards (
    project TEXT, name TEXT, remote TEXT, carriers INTEGER NOT NULL,
    PRIMARY KEY (project, name, remote)
) WITHOUT ROWID;
CREATE INDEX project_cards_by_remote ON project_cards (remote);
CREATE TABLE locations (
    position INTEGER PRIMARY KEY, project TEXT, name TEXT, remote TEXT, path TEXT,
    fingerprint TEXT, linked INTEGER, at INTEGER
);
CREATE INDEX locations_by_path ON locations (path);
CREATE INDEX locations_by_fingerprint ON locations (fingerprint);
CREATE TABLE aliases (position INTEGER PRIMARY KEY, project TEXT, remote TEXT);
CREATE TABLE merges (
    position INTEGER PRIMARY KEY, project TEXT, target TEXT, merged INTEGER, revision INTEGER
);
CREATE TABLE rules (
    position INTEGER PRIMARY KEY, subject TEXT, pattern TEXT, mode TEXT, revision INTEGER
);
CREATE TABLE pauses (position INTEGER PRIMARY KEY, project TEXT, at INTEGER, paused INTEGER)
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
    """Empty for everywhere."""
    start: int
    end: int | None

    def covers(self, project: Project) -> bool:
        return not self.project or self.project in project.members


def apply(file: Database, events: Sequence[Event]) -> None:
    _count_cards(file, events, +1)
    for event in events:
        body, position, at = event.body, event.position, event.header.at
        if isinstance(body, ProjectLocated):
            card = msgspec.structs.astuple(body.project)
            row = (position, *card, body.path, body.fingerprint, body.linked, at)
            file.execute("INSERT INTO locations VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        elif isinstance(body, ProjectAliased):
            alias = (position, body.project.id, body.project.remote)
            file.execute("INSERT INTO aliases VALUES (?, ?, ?)", alias)
        elif isinstance(body, ProjectMerged):
            merge = (position, body.project, body.into, body.merged, body.revision)
            file.execute("INSERT INTO merges VALUES (?, ?, ?, ?, ?)", merge)
        elif isinstance(body, ProjectRuled):
            rule = (position, body.subject, body.pattern, body.mode, body.revision)
            file.execute("INSERT INTO rules VALUES (?, ?, ?, ?, ?)", rule)
        elif isinstance(body, Paused | Resumed):
            pause = (position, body.project, at, isinstance(body, Paused))
            file.execute("INSERT INTO pauses VALUES (?, ?, ?, ?)", pause)


def forget(file: Database, events: Sequence[Event]) -> None:
    _count_cards(file, events, -1)
    file.execute("DELETE FROM project_cards WHERE carriers = 0")
    positions = [(event.position,) for event in events]
    for table in ("locations", "aliases", "merges", "rules", "pauses"):
        file.execute_many(f"DELETE FROM {table} WHERE position = ?", positions)


def derived_id(origin: str) -> str:
    """Processes and devices that meet one remote or folder at once agree on its ID."""
    return "prj_" + digest(b"project", origin.encode()).hex()[:16]


def card_in(event: Event) -> ProjectCard | None:
    """In a team's pool the remote decides, or a teammate's card could join two of our projects."""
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
    """All the IDs that a project goes by. One that is not known has only its own."""
    project = get(index, id)
    return project.members if project else (id,)


def merges(index: IndexReader) -> dict[str, str]:
    """The projects that are part of another, and that other."""
    return dict(index.rows(_MERGED))


def merged_with(index: IndexReader, id: str) -> list[str]:
    """This member, and those that its latest merge took along."""
    sql = """SELECT DISTINCT project FROM merges WHERE (target, revision) = (
                 SELECT target, revision FROM merges WHERE project = ? ORDER BY 2 DESC, 1 DESC
             )"""
    return [member for (member,) in index.rows(sql, (id,))]


def merge_revision(index: IndexReader) -> int:
    return index.value("SELECT max(revision) FROM merges") or 0


def own_name(index: IndexReader, id: str) -> str:
    """What a member was called, whatever it has become part of."""
    sql = "SELECT name FROM project_cards WHERE project = ? ORDER BY carriers DESC, name"
    return str(index.value(sql, (id,)) or id)


def with_remote(index: IndexReader, remote: str) -> Project | None:
    id = index.value("SELECT project FROM project_cards WHERE remote = ?", (remote,))
    return get(index, id) if id else None


def with_alias(index: IndexReader, remote: str) -> Project | None:
    id = index.value("SELECT project FROM aliases WHERE remote = ?", (remote,))
    return get(index, id) if id else None


def every(index: IndexReader) -> list[Project]:
    ids = index.rows("SELECT DISTINCT project FROM project_cards")
    found = {project for (id,) in ids if (project := get(index, id))}
    return sorted(found, key=lambda project: (project.name.casefold(), project.id))


def last_seen(index: IndexReader, path: str, fingerprint: str) -> Location | None:
    """The latest record of this very folder, or else of one at its path that has not moved on."""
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
    """Newest first, one for each path."""
    sql = f"{_LOCATION} WHERE project IN ({marks(members)}) ORDER BY position"
    by_path = {row[3]: Location(*row) for row in index.rows(sql, members)}
    return sorted(by_path.values(), key=lambda location: -location.at)


def rules(index: IndexReader) -> list[ProjectRule]:
    """The highest revision of each rule. Of two made at once, the stricter holds."""
    rows = index.rows(
        """SELECT subject, pattern, mode FROM rules
           ORDER BY revision, CASE mode WHEN 'off' THEN 3 WHEN 'local' THEN 2 ELSE 1 END, mode"""
    )
    latest = {(subject, pattern): mode for subject, pattern, mode in rows}
    return [
        ProjectRule(subject, pattern, mode) for (subject, pattern), mode in latest.items() if mode
    ]


def rule_revision(index: IndexReader, subject: Subject, pattern: str) -> int:
    sql = "SELECT max(revision) FROM rules WHERE subject = ? AND pattern = ?"
    return index.value(sql, (subject, pattern)) or 0


def pauses(index: IndexReader) -> list[Pause]:
    ended: list[Pause] = []
    starts: dict[str, int] = {}
    for project, at, paused in index.rows(
        "SELECT project, at, paused FROM pauses ORDER BY position"
    ):
        if paused:
            starts.setdefault(project, at)
        elif project in starts:
            ended.append(Pause(project, starts.pop(project), at))
    return ended + [Pause(project, start, None) for project, start in starts.items()]


def is_paused(index: IndexReader, project: Project) -> bool:
    return any(pause.end is None and pause.covers(project) for pause in pauses(index))
