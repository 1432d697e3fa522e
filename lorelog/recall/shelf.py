"""The memories that a prompt may be given, laid out so that a hook can weigh them all at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from projections import match, memory_queries
from projections.index import Index
from projections.memory_queries import Filter
from projections.neighbours import Selection, keys_in

Slots = NDArray[np.int32]

_MOST_CACHED_HOLDERS = 2_000_000
_COST_OF_A_TERM = 200
_SAMPLE = 64
_LONGEST_THAT_COUNTS = 2_000


class Shelf:
    """Those that apply in one project, for as long as the index's revision stands."""

    def __init__(
        self, index: Index, projects: tuple[str, ...] | None, trusted: tuple[str, ...] = ()
    ) -> None:
        """Teammates' memories are left out, but for those of the `trusted` pools."""
        self.index = index
        self._only = Filter(projects=projects, unfinished=True, trusted=trusted)
        self.selection = Selection(keys_in(memory_queries.listed_positions(index, self._only)))
        self._holders: dict[tuple[str, bool], Slots] = {}
        self._cached = 0

    def __len__(self) -> int:
        return len(self.selection)

    @cached_property
    def characters(self) -> float:
        """About how much text it holds."""
        sample = self.selection.keys[:: len(self) // _SAMPLE + 1].tolist()
        return len(self) * memory_queries.mean_length(self.index, sample, _LONGEST_THAT_COUNTS)

    def holding(self, text: str, *, fuzzy: bool = False) -> Slots:
        """In order. If `fuzzy`, a word that nothing holds stands for those spelt like it."""
        if (holders := self._holders.get((text, fuzzy))) is None:
            if self._cached > _MOST_CACHED_HOLDERS:
                self._holders, self._cached = {}, 0
            holders = self._matching(match.phrase(text))
            if fuzzy and not len(holders):
                from lorelog.recall.spelling import like

                if guess := like(text, memory_queries.text_search(self.index, self._only)):
                    holders = self._matching(guess)
            self._holders[text, fuzzy] = holders
            self._cached += len(holders) + _COST_OF_A_TERM
        return holders

    def fullest(self, holders: Sequence[Slots], worths: Sequence[float], count: int) -> list[int]:
        """The positions of those that hold the most of these worths; of equals, the later."""
        totals = np.zeros(len(self), np.float32)
        for slots, worth in zip(holders, worths, strict=True):
            totals[slots] += worth
        slots = np.flatnonzero(totals > totals.max() / 4).astype(np.int32)
        if len(slots) > count:
            tilted = totals[slots] + slots * 1e-9
            slots = slots[np.argpartition(tilted, -count)[-count:]]
        positions: list[int] = self.selection.keys[slots].tolist()
        return positions

    def which_hold(self, holders: Sequence[Slots], positions: Sequence[int]) -> list[list[bool]]:
        """For each position, whether it is among each of the holders."""
        slots = self.selection.slots(positions)
        table = np.zeros((len(holders), len(slots)), bool)
        for row, some in zip(table, holders, strict=True):
            if len(some):
                row[:] = some.take(some.searchsorted(slots), mode="clip") == slots
        rows: list[list[bool]] = table.T.tolist()
        return rows

    def _matching(self, expression: str) -> Slots:
        slots = self.selection.slots(keys_in(memory_queries.listed_matches(self.index, expression)))
        return slots[slots >= 0]
