"""A lasting fact that a person mentions for the agent's information."""

from lorelog.extract.rules.claims import (
    Claim,
    elaboration,
    has_dangling_subject,
    is_question,
    is_unsure,
    without_filler,
)
from lorelog.extract.rules.conduct import ONE_OFF
from lorelog.extract.rules.cues import Cues
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Sentence, unquoted

CUES = Cues("fyi heads aware gotcha", ("know", "so"))

_ASIDE = pattern(r"""
    (?: (?: ok | oh | also | and | just | an? | one | quick ) ,?~ )*
    (?: fyi | heads[ -]up | be~aware | so~you~know | gotcha(?=:) ) (?: ~that )? [ ,:!—–-]+
""")
_LASTS = pattern(r"""
    \b (?: (?: is | are ) ~ (?: reserved | shared | deprecated | read-only | generated | pinned
                              | owned | managed | rate.limited | case.sensitive | stored | hosted )
         | only~(?: works? | runs? | accepts? | supports? | allows? ) | requires
         | lives~(?:in|on|at) | listens~on | runs~on | expires?~(?:after|every)
         | (?:does|do)(?:n'?t|~not)~support ) \b
""")
_PASSING = pattern(r"""
    ^ (?: i | my | you ) \b | \b (?: currently | now | atm | until | this~(?:week|morning) ) \b
""")


def aside(sentence: Sentence) -> list[Claim]:
    """Most of what follows "fyi" is news, so the verb must be one of how things stand."""
    if not (opening := _ASIDE.match(sentence.text)):
        return []
    text = without_filler(sentence.text[opening.end() :])
    bare = unquoted(text)
    if not _LASTS.search(bare) or _PASSING.search(bare) or ONE_OFF.search(bare):
        return []
    if is_question(text) or is_unsure(text) or has_dangling_subject(text):
        return []
    return [Claim("lesson", text, elaboration(sentence))]
