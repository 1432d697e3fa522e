"""Rules and choices that a person states outright, without asking to have them remembered."""

from lorelog.extract.rules.claims import RuleClaim
from lorelog.text.patterns import pattern
from lorelog.text.prose import Cues, Sentence, unquoted
from lorelog.text.rule_wording import ONE_OFF, VERB, is_rule, scoped
from lorelog.text.sentences import (
    as_sentence,
    elaboration,
    is_question,
    is_unsure,
    with_antecedent,
    without_filler,
)

KEYWORDS = Cues(
    "always never ever forward future prefer stop whenever told",
    ("from", "now"),
    ("use", "we instead"),
    ("without", "asking"),
    ("go", "with"),
    ("we", "decided"),
)

_LONGEST_PROMPT = 1_500
"""The limit on a prompt's length. In a longer one, "always" and "never" describe the task."""

_NO = pattern(r"(?: no+ | nope | nah ) [,.!]~")
_HENCEFORTH = pattern(r"\b (?: from~now~on | going~forward | in~(?:the~)?future ) ,?~?")
_ORDER = pattern(rf"""
      (?: (?: when(?:ever)? | before | after | in ) ~ [^,]{{1,80}} ,~ )?
      (?: you~(?:should|must)~ | we~(?:should~|must~)? )?
      (?: always | never | (?:don'?t|do~not)(?=~ever) ) ~ (?:ever~)?
      (?: {VERB} | force | touch | change | modify | hard )
    | i~ (?:\w+ly~)? prefer~ (?! the~ | option ) | i~told~you~not~to~
    | stop~(?:add|us|writ|putt)ing~
    | (?: don'?t | do~not ) ~ .{{1,60}} ~without~asking | whenever~you~ [^,]{{3,80}} ,~ {VERB}
    | we~don'?t~use~ | use~ \S+ ~instead~of~ \S+ $
    | we~use~ .{{1,60}} \b (?: not | never | instead~of | here ) \b
""")
_CHOICE = pattern(r"""
    (?: (?: let'?s | we'?ll ) ~go~with | we (?:'ve|~have)? ~decided~ (?: on | to~use ) ) ~
    (?! (?: option | the | that | this | it | your | \w ) \b )
""")
_TAKEN_BACK = pattern(r"(?: actually,?~no | no,?~wait | scratch~that | never~?mind ) \b")
_WAY_OF_WORKING = pattern(r"""
    \b (?: commit | push | branch | merg | test | lint | format | comment | deploy | use | again )
""")
_OUR_WAY = pattern(rf"we(?:'ll|~will)?~(?:only~)?{VERB}")
_HEARSAY = pattern(r"""
      \b (?! (?:i|we|you|it) \b ) \w+ ~ (?: said | thinks | suggest(?:s|ed) | propose[sd] ) \b
    | \b i~disagree | \b is~(?:this|that)~an?~good~
""")
_LIMITS_THE_NEXT = pattern(r"(?: only | just ) ~ (?: for | in | on | when | if ) ~")
_THEM = pattern(r"\w+ ~ (?: them | those ) \b")
_ROLE_PLAY = pattern(r"you~are~(?:an?|the)~")


def stated(sentence: Sentence) -> RuleClaim | None:
    """The preference or the decision that a typed sentence states, if it plainly does."""
    text = without_filler(sentence.text)
    text, everywhere = scoped(text[found.end() :] if (found := _NO.match(text)) else text)
    plain = unquoted(text)
    if is_question(text) or is_unsure(plain) or ONE_OFF.search(plain) or text.endswith(":"):
        return None
    if _TAKEN_BACK.search(" ".join([plain, *sentence.after()[:1]]), 1):
        return None
    before = sentence.before()
    if _HEARSAY.search(" ".join([before, *sentence.after()[:1]])):
        return None
    if _CHOICE.match(plain):
        return RuleClaim("decision", text, elaboration(sentence))
    prompt = sentence.prose.text
    if lasting := _HENCEFORTH.search(plain):
        text = without_filler(f"{text[: lasting.start()]}{text[lasting.end() :]}".strip(" ,."))
        is_standing = is_rule(text) or bool(_ORDER.match(text) or _OUR_WAY.match(text))
    else:
        is_casual = len(prompt) <= _LONGEST_PROMPT and not _ROLE_PLAY.match(prompt)
        is_part_of_a_task = sentence.place and not _WAY_OF_WORKING.search(plain)
        is_standing = is_casual and not is_part_of_a_task and bool(_ORDER.match(plain))
    if _LIMITS_THE_NEXT.match(before) or (before and _THEM.match(text)):
        text = f"{as_sentence(before)} {as_sentence(text)}"
    if not (is_standing and (text := with_antecedent(text, sentence))):
        return None
    return RuleClaim("preference", text, elaboration(sentence), everywhere)
