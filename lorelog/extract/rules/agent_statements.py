"""Finds the agent's statements that are worth keeping: an acknowledged rule, and a diagnosis."""

from collections.abc import Sequence

from ledger.kinds import Reply
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.claims import RuleClaim, finding_of
from lorelog.text.patterns import pattern
from lorelog.text.prose import Prose
from lorelog.text.sentences import has_dangling_pronoun, is_question, is_unsure

_SHORTEST, _LONGEST = 30, 280
_OPENING = 600

_AGREES = pattern(r"""
    (?: got~it | understood | noted | you(?:'re|~are)~(?:absolutely~)?right | good~(?:point|call)
      | (?:i~)?agreed? | correct | makes~sense | 了解了?| 明白了? | 你[說说]得[對对] | [沒没][錯错]
      | 承知しました | わかりました ) ~? [.,!:;—–。，！、-]+ ~?
""")
_GENERAL = pattern(r"""
      \b (?: always | never | only | must | should(?:n't)? | means | instead | rather~than
           | from~now~on | going~forward | needs?~to | requires? ) \b
    | 一律 | [應应][該该] | 必[須须] | 不要 | 只[能有] | 以[後后]
""")
_PLAN = pattern(r"(?: let~me | let's | i(?:'m|~am)~\w+ing | i(?:'ll|~will)~(?!always|never|keep) )")
_DIAGNOSIS = pattern(r"""
    (?: (?:the~)? (?:real~|actual~)? root~cause | the~(?:real|actual)~(?:cause|issue|problem|bug)
      | 根本原因 | 根因 )
    (?: ~(?:found|identified|analysis) | 分析 )?
    (?: ~(?:is|was) (?:~that)? :? ~ | 是 | ~?[:：]~? | \W*$ )
""")
# Such a claim excuses a failure, and people often deny it.
_EXCUSE = pattern(r"pre-?existing | unrelated | expected~(?:to~fail|locally) | not~related")


def acknowledgement(prompt: Step, reply: Step) -> Finding | None:
    """A finding for the rule that a reply states after it opens by agreeing with the prompt."""
    text = reply.capture.text[:_OPENING].replace("’", "'")
    if not (agreed := _AGREES.match(text)):
        return None
    rule = next(Prose(text[agreed.end() :], typed=False).sentences(), None)
    if rule is None or _PLAN.match(rule.text) or not _GENERAL.search(rule.text):
        return None
    return _lesson(rule.text, [prompt, reply])


def last_diagnosis(steps: Sequence[Step]) -> Finding | None:
    """The session's last stated root cause. Earlier ones were often wrong."""
    for step in reversed(steps):
        text = step.capture.text
        if isinstance(step.capture, Reply) and not step.capture.subagent and _may_diagnose(text):
            sentences = [sentence.text for sentence in Prose(text, typed=False).sentences()]
            for said, following in zip(sentences, [*sentences[1:], ""], strict=False):
                if label := _DIAGNOSIS.match(said):
                    cause = said[label.end() :] or following
                    return _lesson(f"Root cause: {cause}", [step]) if _is_specific(cause) else None
    return None


def _is_specific(cause: str) -> bool:
    return len(cause.encode()) >= 2 * _SHORTEST and not has_dangling_pronoun(cause)


def _may_diagnose(text: str) -> bool:
    return any(word in text for word in ("cause", "Cause", "real ", "actual ", "原因", "根因"))


def _lesson(text: str, sources: Sequence[Step]) -> Finding | None:
    is_whole = len(text.encode()) >= _SHORTEST and len(text) <= _LONGEST and text[-1] not in ":："
    if not is_whole or is_question(text) or is_unsure(text) or has_dangling_pronoun(text):
        return None
    return None if _EXCUSE.search(text) else finding_of(RuleClaim("lesson", text), sources)
