"""BM25 over captures, at a cost that hardly grows with how many there are."""

from projections import match
from projections.text_search import TextSearch

MOST_RANKED = 10_000
"""Of the turns that match within the filter, only the latest so many are ranked."""


class TurnSearch(TextSearch, frozen=True):
    def best(self, expression: str, limit: int, *, scored: bool = True) -> dict[int, float]:
        choice = "SELECT position, score FROM hits ORDER BY 2 DESC, 1 DESC"
        return self._ranked(self._score if scored else "1.0", choice, expression, limit)

    def best_of_each_session(self, expression: str, limit: int) -> dict[int, float]:
        choice = "SELECT position, max(score) FROM hits GROUP BY session ORDER BY 2 DESC, 1 DESC"
        return self._ranked(self._score, choice, expression, limit)

    def _ranked(self, score: str, choice: str, expression: str, limit: int) -> dict[int, float]:
        sql = f"""WITH hits AS MATERIALIZED (
                      SELECT {self.table}.rowid AS found, position, session, {score} AS score
                      FROM {self.table} {self.joins} WHERE {self.table} MATCH ? AND {self.where}
                      ORDER BY found DESC LIMIT ?
                  ) {choice} LIMIT ?"""
        parameters = [match.within(expression, None), *self.values, MOST_RANKED, limit]
        return dict(self.index.rows(sql, parameters))
