"""The geometry of charts, in percent of their size. A template draws them as SVG."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import msgspec

_LETTERS_ACROSS = 40  # Of labels, in the narrowest chart.


class ChartBlock(msgspec.Struct, frozen=True):
    series: int
    y: float
    height: float


class Column(msgspec.Struct, frozen=True):
    label: str
    is_labelled: bool
    x: float
    width: float
    blocks: list[ChartBlock]
    amounts: list[int]
    """One for each series."""


class Chart(msgspec.Struct, frozen=True):
    series: list[str]
    columns: list[Column]
    top: int
    """The amount at the upper edge: a round number whose half is whole."""

    @property
    def totals(self) -> list[int]:
        return [sum(amounts) for amounts in zip(*(c.amounts for c in self.columns), strict=True)]


def stacked(
    columns: Mapping[int, str], series: Mapping[str, str], amounts: Iterable[tuple[int, str, int]]
) -> Chart:
    """Lay out a stacked bar chart. Amounts whose keys `columns` or `series` lack are left out."""
    sums = Counter[tuple[int, str]]()
    for column, name, amount in amounts:
        sums[column, name] += amount
    stacks = [[sums[column, name] for name in series] for column in columns]
    top, room = _rounded_up(max(map(sum, stacks), default=0)), 100 / len(stacks)
    every = math.ceil(len(stacks) * max(map(len, columns.values())) / _LETTERS_ACROSS)
    return Chart(
        [*series.values()],
        [
            Column(
                label=label,
                is_labelled=number % every == every // 2,
                x=round((number + 0.15) * room, 2),
                width=round(0.7 * room, 2),
                blocks=_blocks(stack, top),
                amounts=stack,
            )
            for number, (label, stack) in enumerate(zip(columns.values(), stacks, strict=True))
        ],
        top,
    )


def _blocks(stack: Sequence[int], top: int) -> list[ChartBlock]:
    blocks, reached = [], 0
    for series, amount in enumerate(stack):
        if amount:
            reached += amount
            y, height = 100 - 100 * reached / top, 100 * amount / top
            blocks.append(ChartBlock(series, round(y, 2), round(height, 2)))
    return blocks


def _rounded_up(amount: int) -> int:
    unit = 10 ** max(len(str(amount)) - 2, 0)
    steps = (2, 4, 6, 8, 10, 12, 16, 20, 30, 40, 50, 60, 80, 100)
    return int(next(step * unit for step in steps if step * unit >= amount))
