"""Describes how a session ended, in one sentence."""

from collections.abc import Callable, Iterator, Sequence

from ledger.kinds import Reply, ToolUse
from lorelog.extract.findings import Step
from lorelog.extract.rules.session_purpose import asks, content
from lorelog.extract.rules.turns import is_mid_work, opens_turn
from lorelog.shell.error_lines import main_error_line
from lorelog.shell.outcomes import has_failed
from lorelog.text.patterns import pattern
from lorelog.text.prose import Prose
from lorelog.text.sentences import clipped, is_question, without_filler

LONGEST_ENDING = 200
_FEWEST_WORDS, _ENOUGH_WORDS = 4, 8
"""An outcome grows to `_ENOUGH_WORDS`, or only to `_FEWEST_WORDS` if it would be cut."""

_NO_NEWS = pattern(r"""
      (?: let~me | i'll | i~will | would~you | want~me | if~you | you're~welcome
        | happy~to | glad | feel~free | noted | understood | got~it | here's | here~(?:is|are)
        | anything~else | looking~good | good~(?:catch|point|question) ) \b
    | 如果|要不要|需要我|[让讓]我|以下是|不客[气氣] | .*(?:[总總][结結]|摘要)
""")
_STILL_AHEAD = pattern(r"""
    (?: (?: suggested | possible | recommended ) ~ )? (?: next~steps? | 下一步 ) (?: [:：] | $ )
""")
_AGREEMENT = pattern(r"^ (?: [✓✔✅]~? | you're~(?:\w+~)?right [ ,.:!—–-]* )")
_SAYS_MORE = pattern(r"[:：] \s* \S | [!！]")
"""Matches a heading that is more than a section's name."""
_ENDS = " .!:。！：～~"


def cut_short(steps: Sequence[Step], is_known: Callable[[str], bool]) -> tuple[Step, str] | None:
    """Why the session stopped before the agent had reported, if it did."""
    for step in reversed(steps):
        capture = step.capture
        if capture.subagent:
            continue
        if opens_turn(capture):
            if asked := next((text for text in asks(capture.text) if not is_known(text)), ""):
                return step, f"Stopped with no reply to: {asked}"
        elif isinstance(capture, ToolUse):
            if not has_failed(capture):
                return step, "Stopped in the middle of the work"
            error = main_error_line(capture.text)
            failed = f"`{clipped(capture.command, 60)}`" if capture.command else capture.tool
            return step, f"Stopped after {failed} failed{': ' if error else ''}{error}"
        elif isinstance(capture, Reply):
            # A long reply has reported something, even if it goes on to say what comes next.
            is_cut = len(capture.text) <= 400 and is_mid_work(capture.text)
            return (step, "Stopped in the middle of the work") if is_cut else None
    return None


def outcome(steps: Sequence[Step], is_known: Callable[[str], bool]) -> tuple[Step, str] | None:
    """What the agent last reported. Its reply to a mere "thanks" is no report."""
    reports: dict[int, Step] = {}
    turn, counts = 0, True
    for step in steps:
        capture = step.capture
        if opens_turn(capture):
            turn, counts = turn + 1, any(asks(capture.text))
        elif isinstance(capture, ToolUse):
            counts = True
            if not capture.subagent:
                reports.pop(turn, None)  # What was said before this was only a commentary.
        elif counts and isinstance(capture, Reply) and not capture.subagent:
            reports[turn] = step
    told, last = "", None
    # A bare "commit done" is given with the report before it.
    for step in reversed(reports.values()):
        for text in _news(step.capture.text):
            words, fits = len(content(told)), len(told) + len(text) + 3 < LONGEST_ENDING
            if words >= (_ENOUGH_WORDS if fits else _FEWEST_WORDS):
                break
            if not is_known(text):
                told += f"; {text}" if told else text
        last = last or (step if told else None)
        if len(content(told)) >= _FEWEST_WORDS - 1:
            break
    return (last, told) if last else None


def _news(reply: str) -> Iterator[str]:
    for sentence in Prose(reply[:3000], typed=False).sentences():
        text = without_filler(_AGREEMENT.sub("", sentence.text))
        if _STILL_AHEAD.match(text):
            return
        if sentence.is_heading and not _SAYS_MORE.search(text):
            continue
        words = len(content(text))
        is_label = text.endswith((":", "："))
        if words >= (3 if is_label else 2) and not (is_question(text) or _NO_NEWS.match(text)):
            yield text.rstrip(_ENDS)
