"""The project and position of the latest texts that the person wrote or kept, newest first."""

from projections.index import Index


def prompts(index: Index, count: int) -> list[tuple[str, int]]:
    sql = """SELECT project, position FROM captures CROSS JOIN sessions ON key = session
             WHERE typed AND spoken ORDER BY at DESC LIMIT ?"""
    return index.rows(sql, (count,))


def own_memories(index: Index, count: int) -> list[tuple[str, int]]:
    sql = "SELECT project, position FROM memories WHERE own ORDER BY position DESC LIMIT ?"
    return index.rows(sql, (count,))
