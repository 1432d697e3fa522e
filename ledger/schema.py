"""The tables of `ledger.db`. This is a stored format."""

FORMAT = 2
APPLICATION_ID = 0x4C4F5245  # "LORE"

# `kind`, `source` and `scope` repeat the header, for queries; `scope` is NULL for the device's.
# `origin` is the pool that an event arrived from, and NULL for one written here. AUTOINCREMENT
# remembers the last position, so that rows cut from the end are missed. `rows.py` fills the rest.
_EVENTS = """
CREATE TABLE events (
    position   INTEGER PRIMARY KEY AUTOINCREMENT,
    id         BLOB NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    source     BLOB UNIQUE,
    scope      BLOB,
    header     BLOB NOT NULL,
    signature  BLOB NOT NULL,
    link       BLOB NOT NULL,
    origin     BLOB,
    compressed INTEGER NOT NULL DEFAULT 0,
    body       BLOB
);
CREATE INDEX events_by_kind ON events (kind);
CREATE INDEX events_by_scope ON events (scope) WHERE scope IS NOT NULL;
CREATE TRIGGER events_are_never_deleted BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER events_never_change BEFORE UPDATE
OF position, id, kind, source, scope, header, signature, link, origin, compressed ON events
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER bodies_are_only_erased BEFORE UPDATE OF body ON events WHEN NEW.body IS NOT NULL
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END
"""

# `first` is the position of a block's first event. `blocks.py` keeps them.
BLOCKS = """
CREATE TABLE blocks (first INTEGER PRIMARY KEY, records BLOB NOT NULL);
CREATE TRIGGER blocks_are_never_deleted BEFORE DELETE ON blocks
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END
"""

# Pools' chains share the file, so that a head moves in one commit with the events that it brings,
# a backup holds both, and erasing a body erases its ciphertext. `relay.client.chain` keeps them.
_CHAINS = """
CREATE TABLE pools (
    pool BLOB PRIMARY KEY, roster BLOB NOT NULL,
    scanned INTEGER NOT NULL DEFAULT 0, scanned_under BLOB
);
CREATE TABLE entries (
    pool BLOB NOT NULL, seq INTEGER NOT NULL, event BLOB, state TEXT, epoch INTEGER, carrier BLOB,
    entry BLOB NOT NULL, signature BLOB NOT NULL, payload BLOB,
    UNIQUE (pool, seq)
);
CREATE UNIQUE INDEX entries_by_event ON entries (event, pool) WHERE event IS NOT NULL;
CREATE INDEX entries_unsettled ON entries (pool, state, seq)
    WHERE state NOT IN ('stored', 'erased');
CREATE TABLE rotations (pool BLOB, seq INTEGER, roster BLOB NOT NULL, PRIMARY KEY (pool, seq));
CREATE TABLE forked (
    pool BLOB, seq INTEGER, entry BLOB, signature BLOB, PRIMARY KEY (pool, seq, entry)
);
CREATE TABLE duties (pool BLOB, duty TEXT, subject BLOB, PRIMARY KEY (pool, duty, subject));
CREATE TRIGGER ciphertext_goes_with_its_body AFTER UPDATE OF body ON events
BEGIN
    UPDATE entries SET payload = NULL, state = 'erasing' WHERE event = NEW.id AND state != 'erased';
END
"""

SCHEMA = f"PRAGMA application_id = {APPLICATION_ID}; {_EVENTS}; {BLOCKS}; {_CHAINS}"
