"""What the rules find in the words of one session, without a look at any other.

Every finding depends only on its last source and on at most 200 steps before it. That is why a
session gives the same findings however it is cut into windows.
"""

from collections.abc import Sequence

from ledger.kinds import Reply
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules import (
    agent_statements,
    remember_requests,
    remember_translations,
    stated_rules,
)
from lorelog.extract.rules.claims import finding_of
from lorelog.text.prose import Prose

MOST_INFERRED = 8
"""The most inferred findings from one prompt. Requests to remember are not limited."""


def distil(steps: Sequence[Step], fresh_from: int) -> list[Finding]:
    """The findings whose last source is in `steps[fresh_from:]`, in order.

    The steps before that are context, and should be the 200 that came before, if there were any.
    """
    found: list[Finding] = []
    for index in range(fresh_from, len(steps)):
        if steps[index].is_typed:
            found += in_prompt(steps, index)
        elif index and steps[index - 1].is_typed and isinstance(steps[index].capture, Reply):
            agreed = agent_statements.acknowledgement(steps[index - 1], steps[index])
            found += [agreed] if agreed and not in_prompt(steps, index - 1) else []
    return [finding for finding in found if any(map(str.isalnum, finding.title))]


def in_prompt(steps: Sequence[Step], index: int) -> list[Finding]:
    """The findings in the prompt at `index`: requests to remember, and stated rules and choices."""
    step = steps[index]
    prose, found = Prose(step.capture.text, typed=True), list[Finding]()
    taken: set[tuple[int, int]] = set()
    unspaced = remember_translations.has_cjk_keyword(prose.text)
    for sentence in prose.sentences() if unspaced else prose.cued(remember_requests.KEYWORDS):
        if (requested := remember_requests.requested(sentence, steps, index)) is not None:
            found += requested
            taken.add((sentence.line, sentence.place))
    told = " ".join(finding.body for finding in found).lower()
    candidates = prose.cued(stated_rules.KEYWORDS)
    rest = (each for each in candidates if (each.line, each.place) not in taken)
    claims = [claim for claim in map(stated_rules.stated, rest) if claim][:MOST_INFERRED]
    new = (claim for claim in claims if claim.text.lower().rstrip(".")[-40:] not in told)
    return [*found, *(finding_of(claim, [step]) for claim in new)]
