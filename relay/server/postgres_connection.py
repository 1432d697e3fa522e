"""Connects to PostgreSQL, and explains a failure without quoting the URL's secrets."""

import asyncio
import os
import ssl

import asyncpg
from asyncpg.connect_utils import SessionAttribute

from ledger.errors import LorelogError
from relay.server.location import PostgresUrl, unreadable_url

TIMEOUT_SECONDS = 10.0
"""Seconds to wait for a connection, and again for a transaction: less than a device waits."""

CONNECTION_ERRORS = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.TooManyConnectionsError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.TargetServerAttributeNotMatched,
)
"""The errors of a server that is down, starting, stopping, full, or no longer primary."""

_POOLER_REFUSALS: dict[str, type[Exception]] = {
    "authentication failed": asyncpg.InvalidAuthorizationSpecificationError,
    "no such database": asyncpg.InvalidCatalogNameError,
}
"""PgBouncer gives every refusal one error code, so only its words tell them apart."""

_NOTIFY_SECONDS = 3.0

_SETTINGS = """
-- A relay that froze must not keep a pool locked.
SET idle_in_transaction_session_timeout = '30s';
-- A plan made while the tables were small would go on scanning whole pools.
SET plan_cache_mode = force_custom_plan;
-- What is acknowledged is on disk.
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""


async def connect(url: PostgresUrl) -> "asyncpg.Connection[asyncpg.Record]":
    """Connect to a primary server. A lagging replica would look like a relay that lost entries."""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        try:
            connection = await asyncpg.connect(
                url.secret,
                target_session_attrs=SessionAttribute.primary,
                server_settings={"application_name": "lorelog"},
            )
        except ssl.SSLError:
            raise
        except (ValueError, OverflowError):
            raise unreadable_url() from None
        try:
            await connection.execute(_SETTINGS)
        except BaseException:
            connection.terminate()
            raise
    return connection


async def require_session(
    url: PostgresUrl, connection: "asyncpg.Connection[asyncpg.Record]"
) -> None:
    """Raise if a pooler takes the server away between transactions, so that `LISTEN` is deaf."""
    if await connection.fetchval("SELECT pg_backend_pid()") == connection.get_server_pid():
        return  # A pooler would have announced a process ID of its own making.
    channel, heard = f"lorelog_{os.urandom(8).hex()}", asyncio.Event()
    await connection.add_listener(channel, lambda *_: heard.set())
    other = await connect(url)
    try:
        await other.execute(f"NOTIFY {channel}", timeout=TIMEOUT_SECONDS)
    finally:
        other.terminate()
    try:
        await asyncio.wait_for(heard.wait(), _NOTIFY_SECONDS)
    except TimeoutError:
        raise explain(url, _NoSession()) from None


class _NoSession(Exception):
    """A notification did not reach the connection that listened for it."""


def explain(url: PostgresUrl, error: BaseException) -> LorelogError:
    code, hint = "database_refused", "Check the URL, and see the server's log."
    if isinstance(error, asyncpg.ProtocolViolationError):
        meant = (
            kind("") for words, kind in _POOLER_REFUSALS.items() if words in str(error).lower()
        )
        error = next(meant, error)
    match error:
        case (
            _NoSession()
            | asyncpg.DuplicatePreparedStatementError()
            | asyncpg.InvalidSQLStatementNameError()
        ):
            code, cause = "pooler_mode", "its pooler is in transaction or statement mode"
            hint = "Set `pool_mode = session` for this database, or connect past the pooler."
        case asyncpg.InvalidAuthorizationSpecificationError():
            cause = "it does not accept the user, the password or this machine"
            hint = "Give the password in PGPASSWORD, ~/.pgpass or `remote_database_file`."
        case asyncpg.InvalidCatalogNameError():
            cause, hint = "there is no such database", "Make it first, with `createdb`."
        case asyncpg.InsufficientPrivilegeError():
            cause, hint = "the user lacks a privilege", "Make the user the database's owner."
        case asyncpg.UndefinedObjectError():
            cause = "it does not know one of the URL's options"
        case asyncpg.TargetServerAttributeNotMatched() | asyncpg.ReadOnlySQLTransactionError():
            cause, hint = "it is read-only", "Name the primary."
        case ssl.SSLError():
            cause, hint = "TLS failed", "Check `sslmode` and `sslrootcert`."
        case FileNotFoundError() if error.filename:
            cause = f"{error.filename} does not exist"
        case _ if isinstance(error, CONNECTION_ERRORS):
            code, cause = "database_down", "it does not answer, or takes no connections now"
            hint = "Check that PostgreSQL is running there, and try again."
        case _:
            cause = f"it failed with {type(error).__name__}"
    return LorelogError(code, f"Cannot use {url}: {cause}.", hint)
