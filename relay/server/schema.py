"""A relay's tables, as numbered migrations for both databases. A released one never changes."""

from collections.abc import Mapping

from ledger.errors import StorageError
from relay.server.location import Location

SQLITE = {
    "bytes": "BLOB",
    "number": "INTEGER",
    "flag": "INTEGER",
    "strict": "STRICT",
    "of_a_pool": "REFERENCES pools",
}
POSTGRES = {
    "bytes": "bytea",
    "number": "bigint",
    "flag": "boolean",
    "strict": "",
    "of_a_pool": "",  # It would run a query for each entry, about a row that the writer holds.
}

_1_CHAINS = """
CREATE TABLE tokens (
    hash {bytes} PRIMARY KEY, expires {number} NOT NULL, used {flag} NOT NULL DEFAULT FALSE
) {strict};
CREATE TABLE accounts (
    id {bytes} PRIMARY KEY,  -- That of its personal pool.
    created {number} NOT NULL,
    bytes {number} NOT NULL DEFAULT 0
) {strict};
CREATE TABLE pools (
    id {bytes} PRIMARY KEY,
    account {bytes} NOT NULL REFERENCES accounts,
    seq {number} NOT NULL,
    head {bytes} NOT NULL,
    bytes {number} NOT NULL DEFAULT 0,
    missing {number} NOT NULL DEFAULT 0,
    roster {bytes} NOT NULL
) {strict};
CREATE INDEX pools_by_account ON pools (account);
CREATE TABLE entries (
    pool {bytes} NOT NULL {of_a_pool},
    seq {number} NOT NULL,
    hash {bytes} NOT NULL,
    event {bytes},
    carrier {bytes},
    erased {flag} NOT NULL DEFAULT FALSE,
    entry {bytes} NOT NULL,
    signature {bytes} NOT NULL,
    payload {bytes},
    PRIMARY KEY (pool, seq),
    UNIQUE (pool, event)
) {strict};
CREATE INDEX missing_payloads ON entries (pool, seq)
    WHERE event IS NOT NULL AND payload IS NULL AND NOT erased
"""

_2_OPERATING = """
ALTER TABLE tokens ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE accounts ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE accounts ADD COLUMN suspended {flag} NOT NULL DEFAULT FALSE;
ALTER TABLE accounts ADD COLUMN most_bytes {number};
ALTER TABLE accounts ADD COLUMN most_pools {number};
ALTER TABLE pools ADD COLUMN queue {bytes};
CREATE TABLE modes (name TEXT PRIMARY KEY, since {number} NOT NULL) {strict}
"""

_3_MEMBERS = """
ALTER TABLE accounts ADD COLUMN sponsor {bytes};
ALTER TABLE accounts ADD COLUMN seat {bytes};
CREATE UNIQUE INDEX accounts_by_sponsor ON accounts (sponsor, seat)
"""

MIGRATIONS = (_1_CHAINS, _2_OPERATING, _3_MEMBERS)
VERSION = len(MIGRATIONS)

TABLES = ("modes", "tokens", "accounts", "pools", "entries")
"""The tables, ordered so that each refers only to those before it."""


def pending(location: Location, version: int, types: Mapping[str, str]) -> list[str]:
    """The scripts that bring a database from `version` to ours."""
    if version > VERSION:
        raise StorageError(
            "upgrade_needed",
            f"{location} was written by a newer lorelog: its schema is version {version}, "
            f"and this one knows up to {VERSION}. It was left as it is.",
            "Upgrade lorelog.",
        )
    return [script.format_map(types) for script in MIGRATIONS[version:]]


def no_relay_at(location: Location) -> StorageError:
    return StorageError(
        "no_relay_database",
        f"No relay keeps its data in {location}.",
        "Give the --database that the relay runs with.",
    )
