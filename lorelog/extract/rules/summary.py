"""Summarises a session in one memory: its purpose, how it ended, and the files that changed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, takewhile

from ledger.kinds import Reply, ToolUse
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.claims import LONGEST_BODY, title_of
from lorelog.extract.rules.reversals import referent, reversals
from lorelog.extract.rules.session_outcome import LONGEST_ENDING, cut_short, outcome
from lorelog.extract.rules.session_purpose import asks, content, plan_heading
from lorelog.extract.rules.turns import opens_turn
from lorelog.shell.local_paths import without_local_paths
from lorelog.shell.outcomes import edited_files, only_inspects
from lorelog.text.sentences import as_sentence, clipped

_MOST_NAMED_FILES = 5
_TELLING_TITLE = 6
"""A request of fewer words, such as "I found a problem", is given with its next sentence."""


def summary(steps: Sequence[Step], findings: Sequence[Finding]) -> Finding | None:
    """Summarise a session, with how it ended as the body's first line. None if it did too little.

    It leaves out whatever the `findings` say, so that retracting one of them is enough.
    """
    claims = [content(finding.body) for finding in findings]
    claims += [content(finding.title) for finding in findings]
    personal = [content(finding.body) for finding in findings if finding.from_person]
    is_personal = partial(_repeats, personal)
    withdrawn = _withdrawn(steps)
    standing = [step for step in steps if step.id not in withdrawn]
    asked = list(islice(_asked(standing, is_personal), 3))
    uses = [step.capture for step in steps if isinstance(step.capture, ToolUse)]
    files = list(dict.fromkeys(path for use in uses for path in edited_files(use)))
    if not (files or (asked and _did_work(uses)) or len(asked) >= 3):
        return None
    stop, report = cut_short(steps, is_personal), outcome(standing, partial(_repeats, claims))
    lines = [stop[1]] if stop else [] if report else ["Ended with nothing more to report"]
    lines += [f"Before that: {report[1]}" if stop else report[1]] if report else []
    capture = steps[-1].capture
    lines = [clipped(without_local_paths(line, capture), LONGEST_ENDING - 1) for line in lines]
    lines += [f"Changed: {_listed(files)}"] if files else []
    cited = {step.id for step, _ in filter(None, (*asked[:1], stop, report))} | {steps[-1].id}
    headline = asked[0][1] if asked else report[1] if report else f"Changed {_listed(files)}"
    return Finding(
        kind="summary",
        title=title_of(without_local_paths(headline, capture)),
        body="\n".join(map(_closed, lines))[:LONGEST_BODY],
        sources=tuple(step for step in steps if step.id in cited),
        files=tuple(files[:20]),
    )


def _asked(steps: Sequence[Step], is_known: Callable[[str], bool]) -> Iterator[tuple[Step, str]]:
    for step in steps:
        if heading := plan_heading(step.capture):
            yield step, heading
        elif opens_turn(step.capture):
            own = list(islice((text for text in asks(step.capture.text) if not is_known(text)), 2))
            if own:
                is_enough = len(content(own[0])) >= _TELLING_TITLE
                yield step, " ".join(map(as_sentence, own[:1] if is_enough else own))


def _withdrawn(steps: Sequence[Step]) -> set[bytes]:
    """The prompts that were taken back, their replies, and prompts that only took them back."""
    found = set()
    for index, step in enumerate(steps):
        for reversal in reversals(step):
            if reversal.undoes and (prompt := referent(reversal, steps[:index])):
                found |= {prompt.id} if reversal.replacement else {prompt.id, step.id}
                turn = takewhile(lambda each: not each.is_typed, steps[steps.index(prompt) + 1 :])
                found |= {each.id for each in turn if isinstance(each.capture, Reply)}
    return found


def _did_work(uses: Sequence[ToolUse]) -> bool:
    """Whether the tool calls amount to work: two real commands, or four calls of any kind."""
    ran = sum(1 for use in uses if use.command and not only_inspects(use.command))
    return ran >= 2 or len(uses) >= 4


def _repeats(claims: Sequence[frozenset[str]], text: str) -> bool:
    words = content(text)
    return any(len(words & claim) > 0.6 * min(len(words), len(claim)) for claim in claims)


def _closed(line: str) -> str:
    """End a line with a full stop, which is a Chinese one after Chinese text."""
    return f"{line}。" if "\u4e00" <= line[-1:] <= "\u9fff" else as_sentence(line)


def _listed(files: Sequence[str]) -> str:
    more = len(files) - _MOST_NAMED_FILES
    return ", ".join(files[:_MOST_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")
