"""Reads and sets catch-up mode, which is kept in the database so that all relays agree on it."""

from relay.server.driver import Driver, Reader


async def catching_up_since(reader: Reader) -> int | None:
    rows = await reader.rows("SELECT since FROM modes WHERE name = 'catch_up'")
    return rows[0][0] if rows else None


async def begin_catch_up(driver: Driver, now: float) -> None:
    sql = "INSERT INTO modes (name, since) VALUES ('catch_up', $1) ON CONFLICT DO NOTHING"
    await driver.write(lambda transaction: transaction.rows(sql, int(now)))


async def end_catch_up(driver: Driver) -> None:
    sql = "DELETE FROM modes WHERE name = 'catch_up'"
    await driver.write(lambda transaction: transaction.rows(sql))
