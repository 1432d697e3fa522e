import html
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from lorelog.ui import charts, rendering

TEXTS = st.text("`<>&\"'{}% \nabé中", max_size=30)


@settings(derandomize=True, max_examples=200)
@given(TEXTS, st.lists(TEXTS.filter(bool), max_size=3))
def test_prose_adds_only_its_own_tags_and_loses_no_character(text, words):
    page = str(rendering.prose(text, words))
    bare = re.sub(r'</?(code|mark|span)( class="tick")?>', "", page)
    assert "<" not in bare
    assert html.unescape(bare) == text


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from("abc"), st.integers(0, 10**7))))
def test_a_chart_holds_its_amounts_in_proportion(amounts):
    chart = charts.stacked({1: "one", 2: "two", 3: "three"}, {"a": "A", "b": "B"}, amounts)
    for key, column in enumerate(chart.columns, 1):
        total = sum(n for at, series, n in amounts if at == key and series != "c")
        assert total <= chart.top
        assert abs(sum(block.height for block in column.blocks) - 100 * total / chart.top) < 0.02
    assert chart.top % 2 == 0
