"""One memory for a whole session: what was asked, what came of it, and the files that changed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice

from ledger.kinds import Reply, ToolUse
from lorelog.extract.findings import TASK, Finding, Step
from lorelog.extract.rules.claims import (
    LONGEST_BODY,
    as_sentence,
    clipped,
    dangles,
    is_question,
    title_of,
    without_filler,
)
from lorelog.extract.rules.conduct import is_rule
from lorelog.extract.rules.paths import without_local_paths
from lorelog.extract.rules.patterns import pattern, vocabulary
from lorelog.extract.rules.prose import Prose, Sentence
from lorelog.extract.rules.remedies import edited_files
from lorelog.extract.rules.requests import is_request
from lorelog.extract.rules.runs import only_looks
from lorelog.extract.rules.turns import is_mid_work, opens_turn

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_SMALL_WORDS = vocabulary("""
    a an the i we you it that this is are was be to of in on for and or so me my s ll m t do can
    hi hello hey there morning good how thanks thank thx ok okay yes yeah yep no nope sure please
    great nice cool perfect go ahead continue proceed keep going lgtm looks sounds works worked
    try again now done bye much very lot all just let lets what up today help right got
""")
_PLEASANTRY = pattern(r"""
    (?: let~me | i'll | i~will | would~you | want~me | if~you | you're~welcome | happy~to | glad
      | feel~free | noted | understood | got~it | here's | here~is | anything~else ) \b
""")
_STILL_AHEAD = pattern(r"(?: (?: suggested | possible | recommended ) ~ )? next~steps? (?: : | $ )")
_PLEA = pattern(r"(?: (?: hi | hello | hey ) [,!]*~ )? (?: (?:can|could|would)~you~(?:please~)? )?")
_WISH = pattern(r"""
    (?: (?: today | now | first ) ,?~ )?
    (?: (?: can | could | would ) ~you | i(?:'d|~would)~like~(?:you~)?to
      | i~(?:want|need)~you~to ) ~
""")
_MOST_SENTENCES = 12


def asks(prompt: str) -> Iterator[str]:
    """The sentences of a prompt that set a task or ask something, less a long preamble."""
    sentences = list(islice(Prose(prompt[:3000], typed=True).sentences(), _MOST_SENTENCES))
    for sentence in sentences[_preamble(sentences) :]:
        text = without_filler(sentence.text)
        if len(_content(text)) < 2 or text.startswith("/") or is_request(sentence):
            continue
        plea = _PLEA.match(text)
        yield text[plea.end() :].rstrip("?:") if plea and "you" in plea[0] else text.rstrip(":")


def _preamble(sentences: Sequence[Sentence]) -> int:
    """How many sentences of background come before the request, if there are more than two."""
    for number, sentence in enumerate(sentences):
        text = without_filler(sentence.text)
        if wish := _WISH.match(text):
            stands_alone = len(_content(text)) >= 5 and not dangles(text[wish.end() :])
            return number if number > 2 and stands_alone else 0
        if is_rule(text) or is_question(text):
            break
    return 0


def summary(steps: Sequence[Step], findings: Sequence[Finding]) -> Finding | None:
    """Leaves out whatever the `findings` say, so that retracting one of them is enough."""
    claims = [_content(finding.body.partition(TASK)[0]) for finding in findings]
    claims += [_content(finding.title) for finding in findings]
    personal = [_content(finding.body) for finding in findings if finding.from_person]
    asked = list(islice(_asked(steps, personal), 5))
    if len(asked) == 5:
        asked[2:] = reversed(list(islice(_asked(steps[::-1], personal), 2)))
    uses = [step.capture for step in steps if isinstance(step.capture, ToolUse)]
    files = list(dict.fromkeys(path for use in uses for path in edited_files(use)))
    if not (files or (asked and _did_work(uses)) or len(asked) >= 3):
        return None
    outcome = _outcome(steps, claims)
    parts = [f"Asked: {clipped(text, 240)}" for _, text in asked[:1]]
    # It answers the last request, which in a longer session is not the one just named.
    label = "Last outcome" if len(asked) > 1 else "Outcome"
    parts += [f"{label}: {outcome[1]}"] if outcome else []
    parts += [f"Changed: {_listed(files)}."] if files else []
    parts += [f"Also asked: {clipped(text, 110)}" for _, text in asked[1:]]
    cited = {step.id for step, _ in (*asked, *([outcome] if outcome else []))} | {steps[-1].id}
    headline = asked[0][1] if asked else outcome[1] if outcome else f"Changed {_listed(files)}"
    capture = steps[-1].capture
    return Finding(
        kind="summary",
        title=title_of(without_local_paths(headline, capture)),
        body=clipped(without_local_paths(" ".join(parts), capture), LONGEST_BODY),
        sources=tuple(step for step in steps if step.id in cited),
        files=tuple(files[:20]),
    )


def _asked(steps: Sequence[Step], claims: Sequence[frozenset[str]]) -> Iterator[tuple[Step, str]]:
    for step in steps:
        if opens_turn(step.capture):
            own = (text for text in asks(step.capture.text) if not _repeats(text, claims))
            if text := " ".join(map(as_sentence, islice(own, 2))):
                yield step, text


def _did_work(uses: Sequence[ToolUse]) -> bool:
    """A glance at a file or two is not work. Running things is, and so is a longer search."""
    ran = sum(1 for use in uses if use.command and not only_looks(use.command))
    return ran >= 2 or len(uses) >= 4


def _outcome(steps: Sequence[Step], claims: Sequence[frozenset[str]]) -> tuple[Step, str] | None:
    """The last reply that reports on work, or in a session of talk alone, the last reply."""
    reports: list[Step] = []
    worked = False
    for step in steps:
        if isinstance(step.capture, ToolUse):
            worked = True
        elif opens_turn(step.capture):
            worked = False
        elif worked and isinstance(step.capture, Reply) and not step.capture.subagent:
            reports.append(step)
    replies = [one for one in steps if isinstance(one.capture, Reply) and not one.capture.subagent]
    for step in (reports or replies)[-1:]:
        if not is_mid_work(Prose(step.capture.text[-240:], typed=False)):
            news = (text for text in _news(step.capture.text) if not _repeats(text, claims))
            if text := " ".join(islice(dropwhile(dangles, news), 3)):
                return step, clipped(text, 360)
    return None


def _news(reply: str) -> Iterator[str]:
    for sentence in Prose(reply[:3000], typed=False).sentences():
        text = without_filler(sentence.text)
        if _STILL_AHEAD.match(text):
            return
        if sentence.is_heading or text.endswith(":") or is_question(text):
            continue
        if len(_content(text)) >= 2 and not _PLEASANTRY.match(text):
            yield as_sentence(text)


def _content(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower())) - _SMALL_WORDS


def _repeats(text: str, claims: Iterable[frozenset[str]]) -> bool:
    words = _content(text)
    return any(len(words & claim) > 0.6 * min(len(words), len(claim)) for claim in claims)


def _listed(files: Sequence[str]) -> str:
    more = f" and {len(files) - 8} more" if len(files) > 8 else ""
    return ", ".join(files[:8]) + more
