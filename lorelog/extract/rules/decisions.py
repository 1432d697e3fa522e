"""Choices with their reasons, and approaches that were given up."""

from lorelog.extract.rules.claims import (
    Claim,
    anchored,
    as_sentence,
    dangles,
    elaboration,
    is_question,
    is_unsure,
    without_filler,
)
from lorelog.extract.rules.conduct import ONE_OFF, is_rule
from lorelog.extract.rules.cues import Cues
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Sentence, unquoted

_MADE = "decided decision chose chosen opted picked settled agreed switched migrated"
_MADE_IN_TWO_WORDS = (
    ("went stuck ended", "with using"),
    ("instead rather over", "used kept switched moved made put stored implemented because since"),
    ("moved", "from not"),
)
AGENT_CUES = Cues(_MADE, *_MADE_IN_TWO_WORDS)
PERSON_CUES = Cues(
    f"{_MADE} stick sticking staying switching deliberately intentionally purposely",
    *_MADE_IN_TWO_WORDS,
    ("go going", "with use"),
    ("moving", "we"),
    ("final", "call"),
    ("let lets ll will", "use stay switch move keep drop standardize standardise"),
)
ATTEMPT_CUES = Cues(
    "tried attempt attempted abandoned reverted",
    ("difference effect", "no"),
    ("help", "didn doesn not"),
    ("gave ruled backed", "up out"),
    ("work", "because since due"),
)

_WE = r"""
    (?: (?: i | we | the~team ) (?: 've | ~have | ~has )? ~ (?: \w+ly~ | also~ | just~ | all~ )? )
"""
_DECIDED = pattern(rf"""
    (?: (?! decision | final ) \w+ (?:~\w+)? :~ )?
    (?: (?: for | after | in | on ) ~ [^,]{{1,60}}? (?: ,~ | ~(?=we~|i~) ) )?
    (?: (?P<firm> {_WE}? (?: decided | settled~on ) | {_WE} agreed~(?:to|on|that)
                | we (?:'re|~are)? ~(?: deliberately | intentionally | purposely )
                | (?:final~|design~)? decision (?: : | ~is ) | final~call:
                | we (?:'ve|~have)? ~(?:switched|migrated) (?= ~(?:to|from)~(?!the~|a~|branch) ) )
      | {_WE}? (?: chose | chosen | opted | picked(?!~up) | went~with | stuck~with
                 | ended~up~using )
      | (?P<weak> {_WE} (?: used | kept | switched | moved | made | put | stored | implemented )
                | switched | used | kept
                | (?:rather~than|instead~of)~ [^,]{{3,80}} ,~(?:i|we)~\w+ed )
    ) ~
""")
_PROPOSED = pattern(r"""
    (?: (?: for | in | on ) ~ [^,]{1,60} ,?~ )?
    (?: (?: let'?s | we'?ll | we~will | i'll | (?:i|we)~want~to ) ~(?:just~)?
        (?: go~with | use | stick~(?:with|to) | stay~(?:with|on) | switch~to | move~to | keep | drop
          | standardi[sz]e~on | not~use )
      | (?: we'?re~ | we~are~ | i'm~ )?
        (?: going~with | sticking~(?:with|to) | staying~(?:with|on) | switching~(?:to|from) )
      | we(?:'re|~are)~ (?: moving~(?:to|from|off) | going~to~use ) | go~with | stick~with ) ~
""")
_CONTRAST = pattern(r"\b (?: over | instead~of | rather~than | from~.{1,40}~to ) \b | ,~not~")
_REASON = pattern(r"""
    \b (?: because | since | cause | cuz | bc | b/c | due~to | given~that | so~that
         | as~(?:it|they|we|the|this) | to~(?:avoid|keep|prevent|reduce) | so~(?:we|it|the|they)
         | for~(?:simplicity|performance|speed|\w+ity|\w+~reasons) ) \b
""")
_AFTERTHOUGHT = pattern(r"""
      (?: [,;:] | ~[—–-]+ ) ~ (?! then | and | but | not | ok | now ) \S+ (?:~\S+){2}
    | \( \S+~\S+~ | ~over~\S+~for~
""")
_NOT_WORTH_KEEPING = pattern(r"""
    \b (?: you~(?:asked|requested|said|wanted) | as~requested | \d+(?:px|r?em) ) \b
""")
_UNNAMED_CHOICE = pattern(r"""
    (?: on~ | for~ | to~(?:go~with|use|do)~ )?
    (?: (?: it | that | this | them | yours | \#?\d )
        (?: \W*$ | , | ~(?:one|because|since|for|then) )
      | (?: option | approach | plan ) ~ (?: \w | one | two | three ) \b (?! ~?[(:] )
      | (?: the | your | that | this ) ~ (?: first | second | third | last | other | former | latter
                                          | suggestion | idea | plan | approach | proposal ) \b )
""")
_NARRATION = pattern(r"""
    (?: to~ )? (?: check | look | read | search | run | start | investigate | ask | wait | take
                 | grep | rg | `?(?:grep|rg|sed|cat|find) ) \b
""")

_TRIED = pattern(rf"""
    (?: don'?t~(?:bother|try|use|suggest)~ [^,]{{1,60}} ,~ )?
    (?: (?: at~first | first | initially ) ,?~ )? {_WE}? (?: first~ | already~ )?
    (?: tried | attempted ) ~ (?! (?:to~)? (?: run | read | open | reproduc | access | fetch
                                             | push ) )
    | (?: my | our | the ) ~ (?: first | initial | earlier ) ~attempt
""")
_SETBACK = pattern(r"""
    \b (?: but | however | (?:did|does|would)n'?t | broke | failed | too~\w+ | worse | slower
         | and~(?:it|that|they) | ,~(?:which|it) ) \b
""")
_GIVEN_UP = pattern(r"""
    \b (?: revert(?:ed|ing)? | abandon(?:ed)? | gave~up | (?:rolled|backed)~(?:\w+~)?(?:back|out)
         | dropped~(?:it|that) | ruled~(?:it~)?out | went~back | dead~end | scrapped | ditched
         | (?:took|taken)~(?:it|them|that)~(?:back~)?out | (?:removed|undid|undone)~(?:it|them|that)
         | ripped~(?:it~)?out | don'?t~(?:bother|try|suggest|go) | instead
         | so~(?:i|we)~(?:switched|went|used|kept|moved|removed|dropped|replaced) ) \b
""")
_NEXT_TRY = pattern(r"(?: now~ )? (?: let~me | let's | i'll | i~will ) ~try \b")
_HISTORY = pattern(r"\b (?: we | already | before | last~(?:year|month|time|quarter) | ago ) \b")
_RECENT = pattern(
    r"\b (?: this~morning | today | just~now | still | (?:can|could)~you | please ) \b"
)
_ABANDONED = pattern(rf"""
      {_WE}? (?: abandoned | gave~up~on | ruled~out | reverted | backed~out ) ~ (?P<what>.+)
    | (?P<failed> .{{6,120}} ~ (?: did | does | wo ) (?: n'?t | ~not ) ~work \b )
""")
_IN_VAIN = pattern(r"""
    .{6,120} ~ (?: (?: made | makes ) ~no~difference | (?: had | has ) ~no~effect
                 | (?: did | does ) (?: n'?t | ~not ) ~help ) \b
""")


def decision(sentence: Sentence, *, typed: bool) -> list[Claim]:
    """A person may propose a choice. The agent's counts only once it has been made."""
    text = without_filler(sentence.text)
    made = _DECIDED.match(text)
    opening = made or (_PROPOSED.match(text) if typed else None)
    if not opening or is_question(text) or _NOT_WORTH_KEEPING.search(text):
        return []
    choice, bare = text[opening.end() :], unquoted(text)
    reason = _REASON.search(bare)
    if is_unsure(text[: reason.start()] if reason else text) or len(choice) < 3:
        return []
    if not names_a_choice(choice) or dangles(choice):
        return []
    contrast = _CONTRAST.search(bare)
    if made and made["weak"] and not contrast:
        return []
    detail = elaboration(sentence) or _on_the_alternative(choice, sentence)
    firm = bool(typed and made and made["firm"])
    if not (reason or detail or firm or _AFTERTHOUGHT.search(bare, opening.end())):
        return []
    if ONE_OFF.search(bare.replace("for now", "") if reason else bare):
        return []
    return [Claim("decision", text, detail)]


def names_a_choice(text: str) -> bool:
    """Not "option 2", which means nothing later, nor a mere next step."""
    return not (_UNNAMED_CHOICE.match(text) or _NARRATION.match(text))


def gives_a_reason(text: str) -> bool:
    return bool(_REASON.search(unquoted(text)))


def _on_the_alternative(choice: str, sentence: Sentence) -> str:
    """The next sentence, if it goes on about the options, as a reason without a "because" does."""
    following = "".join(sentence.after()[:1])
    if is_question(following) or is_rule(following) or following.lower().startswith(("i ", "i'")):
        return ""
    options = {word for word in choice.lower().strip(".").split() if len(word) > 4}
    return following if options.intersection(following.lower().split()[:4]) else ""


def attempt(sentence: Sentence, *, typed: bool) -> list[Claim]:
    text = without_filler(sentence.text)
    if is_question(text) or len(text.split()) < 5 or _NOT_WORTH_KEEPING.search(text):
        return []
    bare = unquoted(text)
    following = [one for one in sentence.after() if not is_question(one)]
    story = " ".join([bare, *following])
    given_up = bool(_GIVEN_UP.search(story))
    if tried := _TRIED.match(text):
        # From a person, "I tried to log in but it hangs" reports a bug.
        settled = given_up or (typed and _HISTORY.search(bare) and not _RECENT.search(story))
        told = bool(settled and _SETBACK.search(story, tried.end()))
    elif abandoned := _ABANDONED.match(text):
        told = bool(_REASON.search(bare)) and (given_up or not abandoned["failed"])
        told = told and not _UNNAMED_CHOICE.match(abandoned["what"] or "")
    elif _IN_VAIN.match(bare):
        told = given_up and not typed and not is_unsure(bare)
    else:
        return []
    text = anchored(text, sentence) if told else ""
    kept = [one for one in following if _GIVEN_UP.search(one) or _SETBACK.search(one)]
    # What is to be tried next is no part of how this went.
    kept = [one for one in kept if not _NEXT_TRY.match(one)]
    detail = " ".join(map(as_sentence, kept)) or elaboration(sentence)
    return [Claim("attempt", text, detail)] if text else []
