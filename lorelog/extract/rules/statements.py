"""Which rules read a prompt and which a reply, and in what order."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import msgspec

from ledger.kinds import Prompt, ToolUse
from lorelog.extract.findings import TASK, Finding, Step
from lorelog.extract.rules import (
    asides,
    assent,
    causes,
    decisions,
    diagnoses,
    languages,
    preferences,
    requests,
    todos,
)
from lorelog.extract.rules.claims import Claim, clipped, finding_of
from lorelog.extract.rules.cues import Cues
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Prose, Sentence
from lorelog.extract.rules.runs import has_failed
from lorelog.extract.rules.summary import asks
from lorelog.extract.rules.turns import opens_turn, turn_before

MOST_INFERRED = 8
"""From one prompt or reply. What a person asks to have remembered is not limited."""

_TAKEN_BACK = pattern(r"""
    (?: (?: hm+ | oh | ah | ok ) ,?~ )?
    (?: (?: actually | wait ) ,?~no (?=[,.!]|~[—–-]) | no,?~wait | (?:actually,?~)? scratch~that
      | on~second~thoughts? | (?:actually,?~)? never~?mind (?:~that)? (?=[,.!]|$) )
""")

Rule = tuple[Cues, Callable[[Sentence], list[Claim]]]

_PROMPT_RULES: tuple[Rule, ...] = (
    (decisions.ATTEMPT_CUES, partial(decisions.attempt, typed=True)),
    (decisions.PERSON_CUES, partial(decisions.decision, typed=True)),
    (preferences.CUES, preferences.preference),
    (todos.PERSON_CUES, todos.deferred),
    (asides.CUES, asides.aside),
)
_REPLY_RULES: tuple[Rule, ...] = (
    (decisions.ATTEMPT_CUES, partial(decisions.attempt, typed=False)),
    (decisions.AGENT_CUES, partial(decisions.decision, typed=False)),
    (causes.CUES, causes.root_cause),
    (todos.AGENT_CUES, todos.left_undone),
)


def in_prompt(steps: Sequence[Step], index: int) -> list[Finding]:
    step = steps[index]
    prose = Prose(step.capture.text, typed=True)
    unspaced = languages.has_unspaced_cue(prose.text)
    found = assent.accepted(steps, index)
    taken: set[tuple[int, int]] = set()
    for sentence in prose.sentences() if unspaced else prose.cued(requests.CUES):
        if (requested := requests.requested(sentence, steps, index)) is not None:
            found += requested
            taken.add((sentence.line, sentence.place))
    told = " ".join(finding.body for finding in found).lower()
    for claim in _claims(prose, _PROMPT_RULES, taken):
        if claim.text.lower().rstrip(".")[-40:] not in told:
            found.append(finding_of(claim, [step]))
    return found


def in_reply(steps: Sequence[Step], index: int) -> list[Finding]:
    """What the agent reports counts only in a turn in which it did something."""
    step = steps[index]
    prose = Prose(step.capture.text, typed=False)
    claims = list(_claims(prose, _REPLY_RULES, set()))
    if not claims and not diagnoses.may_diagnose(prose.text):
        return []
    turn = turn_before(steps, index)
    if all(claim.kind != "lesson" for claim in claims):
        told = " ".join(f"{claim.text} {claim.detail}" for claim in claims)
        claims += [one for one in diagnoses.diagnosis(prose, turn) if one.text[-40:] not in told]
    if not claims or not any(isinstance(earlier.capture, ToolUse) for earlier in turn):
        return []
    # One cause is enough, and a failure in code that was just written has none worth keeping.
    reasons = [claim for claim in claims if claim.kind == "lesson"]
    surplus = reasons if _is_red_after_edit(turn) else reasons[1:]
    claims = [claim for claim in claims if claim not in surplus]
    task = next(asks(turn[0].capture.text), "") if opens_turn(turn[0].capture) else ""
    if not task or (isinstance(turn[0].capture, Prompt) and in_prompt([turn[0]], 0)):
        return [finding_of(claim, [step]) for claim in claims]
    context = f"{TASK}{clipped(task, 160)}"
    placed = (msgspec.structs.replace(one, detail=one.detail + context) for one in claims)
    return [finding_of(claim, [turn[0], step]) for claim in placed]


def _is_red_after_edit(turn: Sequence[Step]) -> bool:
    uses = [step.capture for step in turn if isinstance(step.capture, ToolUse)]
    return has_failed(uses[-1]) and any(use.changed for use in uses)


def _claims(prose: Prose, rules: Sequence[Rule], taken: set[tuple[int, int]]) -> Iterator[Claim]:
    """A sentence goes to the first rule that accepts it, and is told only once."""
    told = ""
    count = 0
    for cues, rule in rules:
        for sentence in prose.cued(cues):
            place = (sentence.line, sentence.place)
            if place in taken or (told and sentence.text.rstrip(".")[-40:] in told):
                continue
            if _TAKEN_BACK.match("".join(sentence.after()[:1])):
                continue
            for claim in rule(sentence):
                taken.add(place)
                told += f"{claim.text} {claim.detail} "
                count += 1
                yield claim
                if count == MOST_INFERRED:
                    return
