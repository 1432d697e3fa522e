import random

import pytest

from lorelog.extract.rules.claims import LONGEST_TITLE
from lorelog.text.sentences import clipped
from tests.extract.rules import test_agent_statements, test_fixes, test_prompts
from tests.extract.rules.sessions import (
    agent,
    bad,
    edit,
    findings_in,
    found,
    ok,
    person,
    read,
    steps,
    summarise,
)

PROMPTS = [row[0] for row in test_prompts.REQUESTS + test_prompts.INFERRED]
REPLIES = [*test_agent_statements.KEPT, *test_agent_statements.LEFT]
EPISODES = [session for session, _ in test_fixes.FIXES.values()]
EPISODES += test_fixes.NOT_FIXES.values()


def random_session(chance):
    captures = []
    while len(captures) < 700:
        if chance.random() < 0.3:
            captures.append(person(chance.choice([*PROMPTS, *["remember that"] * 9])))
        for capture in chance.choice(EPISODES):
            captures += [capture, *[read()] * chance.choice([0, 0, 0, 0, 1, 3, 55])]
        captures.append(agent(chance.choice(REPLIES)))
    return steps(*captures)


@pytest.mark.parametrize("seed", range(8))
def test_the_findings_do_not_depend_on_where_windows_are_cut(seed):
    chance = random.Random(seed)
    session = random_session(chance)
    pieces, start = [], 0
    while start < len(session):
        end = start + chance.choice([1, 1, 2, 5, 30])
        context = min(start, 200)
        pieces += findings_in(session[start - context : end], context)
        start = end
    assert pieces == findings_in(session)
    assert len(pieces) > 10


@pytest.mark.parametrize("seed", range(4))
def test_any_jumble_of_words_gives_well_formed_findings(seed):
    chance = random.Random(seed)
    words = " ".join(PROMPTS + REPLIES + test_prompts.NOTHING).split(" ")
    words += ["\n", "\n- ", ":", ".", '"', "`", "&&", "|", "(", "\ud800", "\x00", "=", "sudo", "cd"]

    def jumble():
        start = chance.randrange(len(words))
        return " ".join(words[start : start + chance.randrange(30)] + chance.sample(words, 3))

    captures = []
    for _ in range(150):
        command = jumble()
        captures += [person(jumble()), bad(command, f"Error: not found {jumble()}")]
        captures += [ok(f"A=1 {command}"), agent(jumble())]
    session = steps(*captures)
    findings = [*findings_in(session), summarise(session)]
    assert len(findings) > 30
    for finding in findings:
        assert 0 < len(finding.title) <= LONGEST_TITLE and "\n" not in finding.title
        assert [step.at for step in finding.sources] == sorted({one.at for one in finding.sources})


def test_a_long_title_is_cut_between_words_and_the_body_keeps_the_rest():
    claim = "The exporter skips " + "archived and draft " * 12 + "invoices"
    (finding,) = found(person(f"remember: {claim}"))
    assert claim.startswith(finding.title.removesuffix("…") + " ")
    assert finding.body == claim + "."


def test_a_cut_closes_its_code_span():
    assert clipped("run `make all the targets` now", 20) == "run `make all the…`"


REPETITIONS = [
    *("a", " ", "`", '"', "'a ", "“", "[", "*", "/", "\\", "(", "1", ". ", ", ", "\n", "<a>\n"),
    *("remember ", "remember that a is b. ", "remember this. ", "remember:\n", "/home/a/"),
    *("always, ", "we will later, ", "failed because ", "error: ", "ok, ", "todo:\n", "no, "),
    *("no, " * 170 + ". ", "ok and " * 95 + "use. ", ", remember" * 65 + ". ", "记住。"),
]


def repeating(unit, size):
    """A session in which everyone says it, at the length that capture allows each."""
    text = "remember use later because still " + unit * (size // len(unit))
    return steps(
        person(text),
        bad("make", text[: size // 8]),
        edit("Makefile"),
        ok(text[: size // 66], text[: size // 8]),
        ok(text),
        ok("make | tail", text[-size // 8 :]),
        agent(text),
    )


@pytest.mark.parametrize("unit", REPETITIONS, ids=lambda unit: ascii(unit[:20]))
def test_64_kb_of_anything_gets_a_short_summary(unit):
    summary = summarise(repeating(unit, 65_536))
    assert "Makefile" in summary.body and len(summary.title + summary.body) < 4_000
