"""Finds a person's remarks that take something back. They matter only if a memory fits them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import msgspec

from ledger.kinds import Prompt, Reply, ToolUse
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.claims import RuleClaim, finding_of
from lorelog.extract.rules.turns import REACH
from lorelog.shell.outcomes import edited_files
from lorelog.text.patterns import pattern
from lorelog.text.prose import Cues, Prose, Sentence
from lorelog.text.rule_wording import ONE_OFF, is_rule, scoped
from lorelog.text.sentences import is_question, is_unsure, without_filler

_KEYWORDS = Cues("""
    actually no nope wait correction now anymore more longer instead moved changed switch switched
    switching migrated renamed dropped ditched rid stop stopped retired decommissioned forget
    disregard ignore scrap drop revert undo back rip update heads outdated date wrong
""")
_HESITATION = r"""
    (?: (?: h+m+ | u+[hm]+ | oh | ah | ok | ugh | oops | sorry | wait | no+ | nope | nah
          | actually | yeah | hold~on | hang~on | correction | on~second~thoughts?
          | change~of~plans? | (?:i~|i've~)?changed~my~mind | my~bad | please
          | wrong~(?:window|chat|tab|session)
          | (?:that~was~a~)? (?: bad~idea | mistake ) ) \b [ ,.:!…—–-]* )*
"""
_OPENING = pattern(_HESITATION)
_CORRECTS = pattern(r"\b (?: no+ | nope | nah | actually | correction | second | mind | plans? )\b")
_TAKES_BACK = pattern(rf"""
    {_HESITATION} (?: let'?s~ | just~ | can~you~ )?
    (?: (?P<words> (?: scratch | scrap | strike | forget | ignore | disregard | cancel )
                   ~(?: that | what~i~(?:just~)?said | i~said~that ) | i~take~(?:that|it)~back )
      | (?P<unasked> never~?mind (?:~that)? | nvm | forget~it )
      | (?: revert | undo ) (?:~(?:that|it|this)(?:~change)?)?
      | (?: back | rip ) ~(?:that|it|this)~out
      | (?: roll | change | switch | put ) ~(?:that|it)~back
    ) (?:~please)? (?: [ .!?]* $ | (?: [,.;:!] | ~[—–-]+ | ~and ) ~ (?P<rest>.+) )
""")
# "Never mind, I found it" and "revert that, but keep the parser" leave the earlier words standing.
_LIMITS = pattern(r"\b (?: but | except | only | keep | just | found | figured | for~now ) \b")
_FORGETS = pattern(r"""
    (?: (?:you~can|can~you|let'?s)~ )?
    (?: forget~that~ (?! (?:rule|note|thing)~about~ ) (?P<claim> .+ )
      | (?: forget | ignore | disregard | scrap | drop ) ~
        (?: (?: what~i~(?:said|told~you) | (?:the|that|my)~(?:rule|note|thing) )
            ~about~ (?P<topic>.+)
          | (?:about~)? (?:the|that|my)~ (?P<rule>.+) ~(?: rule | preference ) )
      | (?: revert | undo | back~out | rip~out ) ~(?:the~)? (?P<choice>\S+)
        (?: ~(?:change|switch|thing|stuff) )?
      | (?: back | rip ) ~ (?P<thing>\S+) ~out
    ) $
""")
_MOVED = pattern(r"""
    (?P<subject> [^,.]{2,60}? ) ~ (?:has~|have~|got~|was~)? (?: moved | changed | renamed )
    (?: ~btw | ~again )? (?: (?: [,.:;] | ~[—–-]+ ) ~ (?: it'?s | it~is | now ) | ~to ) (?:~now)?
    ~ (?P<value> (?:(?:on|at|in)~)? (?:port~)? \S*[^\s,.;!] )
    (?: ~now | ~btw )? (?: [,.;!]? $ | [,.;!]~ )
""")
_STANDS = pattern(r"""
    \b (?: any~?more | no~longer | ^no~more | switch(?:ed|ing) | migrated | dropped | ditched
         | got~rid~of | stopped | retired | decommissioned | moved )
    \b | ^ stop~\w+ing \b | ^ (?: let'?s | we ) \b .* \b (?: instead | switch ) \b
""")
_ANNOUNCES = pattern(r"""
    (?: update | heads~up | we~(?:moved|migrated|switched) | (?:that|things)~(?:has~|have~)?changed
      | that(?:'s|~is)~(?:outdated|out~of~date|wrong|no~longer~true) ) (?: [,:;] | ~[—–-]+ ) ~
""")
_NOW = pattern(r"\S~now\b")
_ABOUT_THE_TASK = pattern(r"""
    ^ (?: you (?! ~(?:don't|no~longer)~(?:need|have)~to ) | it | th[ia][st] ) \b
    | \b (?: here | there | why ) \b
""")
_CHOICE = pattern(r"""
    (?: let'?s~ | we'?ll~ | just~ )* (?: use | go~with | switch~to | stick~with ) ~
    (?! it\b | that\b | this\b ) (?P<name> [^\s,]*[^\s,.!] ) (?:~instead)?
    (?: [.!]*$ | ,~ | ~because )
""")
_PART = pattern(r"[,;]~ | ~[—–-]+~")
_LONGEST_PROMPT = 1_500
_MOST_REMARKS = 8


class Reversal(msgspec.Struct, frozen=True, kw_only=True):
    """A person's remark that takes back or replaces something said before."""

    undoes: Literal["", "words", "choice"] = ""
    """What the remark takes back of the previous prompt: all its words, or only its choice."""
    ends: str = ""
    """A claim that no longer holds."""
    is_of_code: bool = False
    """Whether the remark reverts code, which ends a decision but no rule."""
    topic: str = ""
    """What the memory to forget is about."""
    replacement: Finding | None = None
    """What holds now. It becomes a memory only if it differs from one."""


def reversals(step: Step) -> list[Reversal]:
    if not step.is_own_words or len(step.capture.text) > _LONGEST_PROMPT:
        return []
    prose = Prose(step.capture.text, typed=True)
    named = (found for sentence in prose.cued(_KEYWORDS) for found in _named(sentence, step))
    return [*_unnamed(prose, step), *islice(named, _MOST_REMARKS)]


def referent(reversal: Reversal, before: Sequence[Step]) -> Step | None:
    """The earlier prompt that a reversal refers to. An undo skips turns that changed no file."""
    prompts, has_edited = list[Step](), False
    for step in reversed(before[-REACH:]):
        if isinstance(step.capture, ToolUse):
            has_edited = has_edited or bool(edited_files(step.capture))
        elif step.is_typed:
            if has_edited or reversal.undoes == "words" or _is_choice(step):
                return step
            prompts.append(step)
    return prompts[0] if prompts else None


def is_about_one_thing(prompt: Step, memory_text: str) -> bool:
    """Whether the prompt holds no request besides the memory, which "that" could mean instead."""
    sentences = Prose(prompt.capture.text[:_LONGEST_PROMPT], typed=True).sentences()
    texts = [without_filler(sentence.text).lower().rstrip(".!") for sentence in sentences]
    rest = [text for text in texts if len(text.split()) > 3]
    return len(rest) <= 1 or all(text[-20:] in memory_text.lower() for text in rest)


def answers_a_question(step: Step, before: Sequence[Step]) -> bool:
    """Whether a "never mind" only declines what the agent has just asked, and undoes nothing."""
    found = _TAKES_BACK.match(step.capture.text.strip()[:200])
    asked = bool(before) and isinstance(before[-1].capture, Reply)
    return bool(found and found["unasked"] and asked and is_question(before[-1].capture.text))


def _is_choice(prompt: Step) -> bool:
    return bool(_CHOICE.match(without_filler(prompt.capture.text[:200])))


def _unnamed(prose: Prose, step: Step) -> Iterator[Reversal]:
    """Yield a reversal if the prompt opens by taking back the one before, or choosing again."""
    # What is typed into a refusal or after a slash command is about that call or command.
    is_aside = isinstance(step.capture, Prompt) and step.capture.via not in ("", "queued")
    if is_aside or not prose.lines:
        return
    text = prose.lines[0]
    if taken := _TAKES_BACK.match(text):
        rest = without_filler(taken["rest"] or "")
        replacement = _chosen(rest, step)
        if not (_LIMITS.search(rest) or (taken["unasked"] and rest and not replacement)):
            is_said = taken["words"] or taken["unasked"]
            yield Reversal(undoes="words" if is_said else "choice", replacement=replacement)
        return
    corrects, rest = _opened(text)
    # "Actually use a queue" may only say how to go on.
    is_firm = corrects and not text.lower().startswith(("actually use", "actually, use"))
    if (is_firm or "instead" in rest) and (replacement := _chosen(rest, step)):
        yield Reversal(undoes="choice", replacement=replacement)


def _chosen(text: str, step: Step) -> Finding | None:
    if not _CHOICE.match(text) or is_question(text) or ONE_OFF.search(text):
        return None
    return finding_of(RuleClaim("decision", text), [step])


def _opened(text: str) -> tuple[bool, str]:
    """Whether the text opens as a correction does, and what follows that opening."""
    opening = _OPENING.match(text)
    end = opening.end() if opening else 0
    if text[:end].lower().endswith("no ") and text[end:].startswith(("more", "longer", "need")):
        end -= len("no ")
    return bool(_CORRECTS.search(text[:end])), without_filler(text[end:])


def _named(sentence: Sentence, step: Step) -> Iterator[Reversal]:
    """Yield a reversal if the sentence names something that has changed or is to be forgotten."""
    corrects, text = _opened(sentence.text)
    taken = _TAKES_BACK.match(sentence.text)
    if taken and taken["rest"]:
        corrects, text = True, without_filler(taken["rest"])
    text, everywhere = scoped(text)
    if is_question(text) or is_unsure(text) or ONE_OFF.search(text):
        return
    first = _PART.split(text)[0].rstrip(".!")
    if forgets := _FORGETS.match(first):
        name = forgets["choice"] or forgets["thing"]
        topic = forgets["topic"] or forgets["rule"] or ""
        ends = f"use {name}" if name else forgets["claim"] or ""
        yield Reversal(ends=ends, is_of_code=bool(name), topic=topic)
        return
    moved = _MOVED.match(" ".join([text, *sentence.after()[:1]]))
    if moved and moved["subject"].lower() not in ("we", "i", "we've"):
        text = first = f"{moved['subject']} is now {moved['value']}"
    elif aside := _ANNOUNCES.match(text):
        corrects, text = True, text[aside.end() :]
        first = _PART.split(text)[0].rstrip(".!")
    # "Now use npm" and "no, use npm" may be about the task in hand.
    is_order = is_rule(first) and not first.lower().startswith("we ")
    is_news = not is_order and (corrects or _NOW.search(first))
    if (is_news or _STANDS.search(first)) and not _ABOUT_THE_TASK.search(first):
        claim = RuleClaim("preference" if is_rule(text) else "lesson", text, everywhere=everywhere)
        yield Reversal(replacement=finding_of(claim, [step]))
