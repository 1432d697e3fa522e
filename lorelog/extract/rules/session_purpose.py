"""Finds what a prompt or a plan asks for, and the content words of a sentence."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ledger.kinds import Capture, Notice
from lorelog.extract.rules.remember_requests import is_request
from lorelog.text.patterns import pattern, vocabulary
from lorelog.text.prose import Prose, Sentence
from lorelog.text.rule_wording import is_rule
from lorelog.text.sentences import has_dangling_pronoun, is_question, without_filler

_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")
_SMALL_WORDS = vocabulary("""
    a an the i we you it that this is are was be to of in on for and or so me my s ll m t do can
    hi hello hey there morning good how thanks thank thx ok okay yes yeah yep no nope sure please
    great nice cool perfect go ahead continue proceed keep going lgtm looks sounds works worked
    try again now done bye much very lot all just let lets what up today help right got think
""")
# In simplified and in traditional characters.
_SMALL_CHINESE = re.compile(
    r"[谢謝]+|[继繼][续續]|可以|[没沒][问問][题題]|[觉覺]得|[应應][该該]|一下|[帮幫]我|好的|[你您]好|辛苦"
    r"|[你您我的了吗嗎吧呢啊嗯是请請对對都]"
)
_POLITE_OPENING = pattern(
    r"(?: (?: hi | hello | hey ) [,!]*~ )? (?: (?:can|could|would)~you~(?:please~)? )?"
)
_WISH = pattern(r"""
    (?: (?: today | now | first ) ,?~ )?
    (?: (?: can | could | would ) ~you | i(?:'d|~would)~like~(?:you~)?to
      | i~(?:want|need)~you~to ) ~
""")
_HEADING = re.compile(r"^#{1,3} +(?:(?:Plan|[计計][划畫劃])[:：] *)?(\S.*)", re.MULTILINE)
_MOST_SENTENCES = 12


def content(text: str) -> frozenset[str]:
    """The content words of a text. Two Chinese characters count as one word."""
    return frozenset(_WORD.findall(_SMALL_CHINESE.sub(" ", text.lower()))) - _SMALL_WORDS


def plan_heading(capture: Capture) -> str:
    """The heading of a plan that the agent was told to carry out, or "" for any other capture."""
    is_plan = isinstance(capture, Notice) and capture.speaker == "plan"
    if capture.subagent or not (is_plan or capture.text.startswith("Implement the following plan")):
        return ""
    heading = _HEADING.search(capture.text[:1_000])
    return heading[1].strip() if heading else next(asks(capture.text.partition("plan:")[2]), "")


def asks(prompt: str) -> Iterator[str]:
    """The sentences of a prompt that set a task or ask something, less a long preamble."""
    sentences = list(islice(Prose(prompt[:3000], typed=True).sentences(), _MOST_SENTENCES))
    for sentence in sentences[_preamble(sentences) :]:
        text = without_filler(sentence.text)
        if len(content(text)) < 2 or text.startswith("/") or is_request(sentence):
            continue
        lead = _POLITE_OPENING.match(text)
        yield text[lead.end() :].rstrip("?:") if lead and "you" in lead[0] else text.rstrip(":")


def _preamble(sentences: Sequence[Sentence]) -> int:
    """How many sentences of background come before the request, if there are more than two."""
    for number, sentence in enumerate(sentences):
        text = without_filler(sentence.text)
        if wish := _WISH.match(text):
            stands_alone = len(content(text)) >= 5 and not has_dangling_pronoun(text[wish.end() :])
            return number if number > 2 and stands_alone else 0
        if is_rule(text) or is_question(text):
            break
    return 0
