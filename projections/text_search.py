"""BM25 over one of the text indexes, within a filter. Rows are answered as ledger positions."""

import json
from collections.abc import Collection
from typing import Any

import msgspec

from projections import match
from projections.reader import IndexReader


class TextSearch(msgspec.Struct, frozen=True, kw_only=True):
    """A BM25 search of one text index. Scores are positive, and higher is better."""

    index: IndexReader
    table: str
    weights: str
    """The BM25 weights of the table's columns."""
    joins: str
    """SQL joins that give the row that was `found` a `position`, and what `where` needs."""
    where: str
    values: list[Any]
    has_projects: bool = True
    """Whether one of the table's columns names a project, and is no part of the text."""

    def size(self) -> int:
        """Count the rows of the text index. Like `count` and BM25 itself, it ignores the filter."""
        return int(self.index.value(f"SELECT count(*) FROM {self.table}_docsize"))

    def count(self, expression: str) -> int:
        sql = f"SELECT count(*) FROM {self.table} WHERE {self.table} MATCH ?"
        return int(self.index.value(sql, (expression,)))

    def best(self, expression: str, limit: int, *, scored: bool = True) -> dict[int, float]:
        """Return the positions and scores of the best matches, best first.

        All matches are scored, but only those that are needed meet the filter. Scoring counts every
        row that holds each word, which for "the" is most of the work.
        """
        score = self._score if scored else "1.0"
        sql = f"""SELECT position, score FROM (
                      SELECT rowid AS found, {score} AS score FROM {self.table}
                      WHERE {self.table} MATCH ? ORDER BY 2 DESC, 1 DESC LIMIT -1
                  ) {self.joins} WHERE {self.where} LIMIT ?"""
        in_text = match.within(expression, None) if self.has_projects else expression
        return dict(self.index.rows(sql, [in_text, *self.values, limit]))

    def among(self, expression: str, positions: Collection[int]) -> dict[int, float]:
        # The plus keeps SQLite from running the whole match again for each position.
        sql = f"""SELECT rowid, {self._score} FROM {self.table}
                  WHERE {self.table} MATCH ? AND +rowid IN (SELECT value FROM json_each(?))"""
        return dict(self.index.rows(sql, (expression, json.dumps([*positions]))))

    def vocabulary(self, initial: str) -> list[str]:
        """The stems that begin with this letter."""
        words = f"temp.{self.table}_words"
        sql = f"""CREATE VIRTUAL TABLE IF NOT EXISTS {words}
                      USING fts5vocab(main, {self.table}, row);
                  SELECT term FROM {words} WHERE term >= ? AND term < ?"""
        return [term for (term,) in self.index.rows(sql, (initial, chr(ord(initial) + 1)))]

    @property
    def _score(self) -> str:
        return f"-bm25({self.table}, {self.weights})"
