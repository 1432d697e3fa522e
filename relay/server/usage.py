"""Sums up what a relay's database holds, and how much of their quotas the accounts use."""

from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from relay.server.catch_up_mode import catching_up_since
from relay.server.driver import Reader
from relay.server.options import Quota

NEARLY_FULL = 0.9


class Usage(msgspec.Struct, frozen=True):
    accounts: int
    bytes: int
    suspended: int
    nearly_full: int
    """The number of accounts that use `NEARLY_FULL` of their bytes, or more."""
    highest_quota_use: float
    """The share of its bytes that the fullest account uses."""
    pools: int
    entries: int
    missing: int
    """The number of payloads that wait to be refilled."""
    catch_up_since: datetime | None = None


async def usage_of(reader: Reader, quota: Quota) -> Usage:
    [accounts] = await reader.rows(
        f"""SELECT count(*), CAST(coalesce(sum(bytes), 0) AS bigint),
                   count(*) FILTER (WHERE suspended),
                   count(*) FILTER (WHERE used >= {NEARLY_FULL}), coalesce(max(used), 0.0)
            FROM (SELECT bytes, suspended,
                         bytes / coalesce(CAST(most_bytes AS double precision), $1) AS used
                  FROM accounts) AS shares""",
        float(quota.account_bytes),
    )
    [pools] = await reader.rows(
        """SELECT count(*), CAST(coalesce(sum(seq + 1), 0) AS bigint),
                  CAST(coalesce(sum(missing), 0) AS bigint) FROM pools"""
    )
    seconds = await catching_up_since(reader)
    since = None if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return replace(Usage(*accounts, *pools), catch_up_since=since)
