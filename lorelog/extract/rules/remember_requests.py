"""Finds what a person asks to have remembered in a prompt."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from ledger.kinds import MemoryKind
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules import remember_translations
from lorelog.extract.rules.claims import RuleClaim, finding_of
from lorelog.extract.rules.turns import last_reply
from lorelog.text.patterns import pattern
from lorelog.text.prose import Cues, Prose, Sentence, unquoted
from lorelog.text.rule_wording import ONE_OFF, STANDING, is_rule, scoped
from lorelog.text.sentences import (
    as_sentence,
    clipped,
    elaboration,
    has_dangling_pronoun,
    has_dangling_subject,
    is_question,
    with_antecedent,
    without_filler,
)

KEYWORDS = Cues(
    f"""
    remember remembering remeber rember remmember rememeber remembr memorize memorise forget
    {remember_translations.KEYWORDS}
    """,
    ("mind", "keep bear"),
    ("memory", "save add commit store put"),
    ("note", "make take down self yourself later"),
    ("future record next", "for"),
)

_REMEMBER = r"""
    (?: remember (?: ing (?=:|~that) )? | memori[sz]e
      | remeber | rember | remmember | rememeber | remembr )
"""
_FOR_LATER = r"""
    for~ (?: (?:the~)?future (?:~(?:reference|sessions?|use|work))? | next~time | later )
"""
_POLITELY = r"""
    (?: (?P<asked> (?:can|could|would|will)~you~ ) | i(?:~want|~need|'d~like)~you~to~
      | you~(?:should|must|need~to)~ | (?:make~sure|be~sure|try)~(?:to|you)~
      | (?:\w+~){0,3}?(?:things?|something|rules?|important)~to~ | (?:it's~)?worth~
      | (?:from~now~on|going~forward),?~ )?
    (?: please~ | also~ | just~ | (?P<always>always~) | do~ )*
"""
_ASKING = rf"""
    (?: {_REMEMBER} | (?:keep|bear)~(?:this~|that~)?in~mind | (?P<forget>don'?t|do~not|never)~forget
      | (?:a~|quick~)?note~ (?: (?:this~|that~)?{_FOR_LATER} | to~(?:your)?self )
      | (?:make|take)~(?:a~)?note(?:~of)? (?=~th|:|~for) | note~(?:this~|that~)?down
      | (?:save|add|commit|store|put)~(?:this~|that~|it~)?(?:to|in)~(?:your~)?memory
      | for~(?:the~)?future~(?:reference|sessions)
      | you~know~for~(?:next~time|the~future)
      | for~(?:the~future|the~record|next~time)(?=[,:]) )
    \b (?: ,?~please )? (?: ~{_FOR_LATER} )?
"""
_REQUEST = pattern(rf"""
    {_POLITELY} {_ASKING}
    (?: (?P<pointer> (?: ~(?:all~(?:of~)?)?(?:this|that|it|these|the~following)
                         (?: ~ (?:one|fix|rule|things|rules|command|solution|lesson) )? )?
                     (?: ~{_FOR_LATER} )? (?: ,?~(?:please|too|ok) )? [.!?:]* $ )
      | (?: ~(?:this|that|the~following) (?:~{_FOR_LATER})? )? (?: ~?[:,] | ~?[—–] | ~--? ) ~?
        (?:that~(?=the|we|i~))?
      | ~(?P<that>that)~ (?!is~|was~) | ~(?P<to>to~|(?=(?:not|never)~to~)) | ~(?P<bare>) )
""")
_LATER_CLAUSE = pattern(r"(?: [,;] | ~[—–-] | ~(?=and~|but~) ) ~?")
_TRAILING = pattern(rf"""
    (?: [,;] | ~[—–-]+ | ~(?=so~|please~) ) ~? (?: so~ | and~ )? (?: please~ )?
    (?: {_REMEMBER}~(?:that|this|it) | keep~(?:that|this)~in~mind | don'?t~forget(?:~(?:that|it))?
      | for~future~reference )
    (?: ~{_FOR_LATER} )? (?: ,?~please )? [.!]* $
""")
# "Remember me", "remember when we…" and "remember the scroll position" ask for no memory.
_NOT_A_CLAIM = pattern(r"""
    (?: me | when~(?:we|i|you)~(?:\w+ed|did|had|were|was|said) | how | what | where | why | who
      | whether | about | the~time | last~time | yesterday | earlier ) \b
""")
# "How to deploy: make ship", "if it hangs, kill it" and "pnpm, not npm" need no verb that we know.
_TELLS = pattern(r"""
      (?: how | what | where | why | who ) ~ [^:]{3,80} :~ \S
    | if ~ [^,]{3,120} ,~ \S+ ~ \S | \S+ ,? ~not~ \S+ $
""")
_HAS_A_VERB = pattern(r"""
    \S ~ (?: is | are | was | were | has | have | must | should | can | cannot | will | only
           | always
           | never | \w+n'?t | use | need | run | live | go | take | require | prefer | deploy
           | \w{2,}(?<![su])s ) ~ \S
    | (?: we | i | you | there ) \b | \d{2} | `
""")
_TURN = pattern(rf"""
    (?: now | next | then | also | and | anyway | ok | please | thanks | let'?s | can~you | go~
      | fix | add | implement | write | create | update | continue | {_REMEMBER} ) \b
""")
_NOT_TO = pattern(r"^ (?: not | (?P<never>never) ) ~to~")
_ABOUT_THIS_TASK = pattern(r"(?: this~is | it's | it~is ) ~ (?: just | only ) ~an?~")
_DATED = pattern(r"""
    \b (?: tomorrow | later | next~(?:week|month|sprint) | eventually | at~some~point ) \b
""")
_DEFERRAL = pattern(r"(?: we | i ) ~still~(?:need|have)~to \b | todo \b")
_SMALL_TALK = pattern(r"""
    (?: (?:that|this|it)~(?:worked|works|did~it|fixed~it|was~it|is~it) | (?:that|it)'s~(?:it|right)
      | (?:good|nice|great)~\w+ | done | fixed | found~it | sure | got~it | thanks? | thank~you )
    [^.]{0,12} [.!]* $
""")
_OFFER = pattern(r"(?: let~me | i'll | i~will | would~you | want~me | if~you(?:'d|~want) ) \b")


def requested(sentence: Sentence, steps: Sequence[Step], index: int) -> list[Finding] | None:
    """The memories that a sentence of the prompt at `index` asks for. None if it is no request."""
    request = _parsed(sentence)
    if request is None:
        return None
    claims, everywhere = request
    step = steps[index]
    stands_alone = claims and not has_dangling_subject(claims[0].text)
    reply = None if stands_alone else last_reply(steps, index)
    gist = _gist(reply.capture.text) if reply else []
    if not reply or not gist:
        return [finding_of(claim, [step], inferred=False) for claim in claims]
    if claims:
        text = f"{clipped(gist[0], 200)} {as_sentence(claims[0].text)}"
        claim = RuleClaim(claims[0].kind, text, claims[0].detail, everywhere)
    else:
        claim = RuleClaim("lesson", gist[0], " ".join(gist[1:]), everywhere)
    return [finding_of(claim, [reply, step], inferred=False)]


def is_request(sentence: Sentence) -> bool:
    return _parsed(sentence) is not None


def _parsed(sentence: Sentence) -> tuple[list[RuleClaim], bool] | None:
    """Parse a request into claims and whether they are global. With none, it means the reply."""
    text, everywhere = scoped(without_filler(sentence.text))
    text = without_filler(text) if everywhere else text
    if foreign := remember_translations.request(text):
        kind, claim = foreign
        return [RuleClaim(kind, claim, everywhere=everywhere)], everywhere
    if trailing := _TRAILING.search(unquoted(text)):
        claim = text[: trailing.start()]
        if len(claim.split()) < 3 or _SMALL_TALK.match(claim):
            return [], everywhere
        return [_claim(claim, sentence, everywhere)], everywhere
    for start in islice(_clause_starts(text), 6):
        claims = _opening_request(without_filler(text[start:]), sentence, everywhere, start > 0)
        if claims is not None:
            return claims, everywhere
    return None


def _clause_starts(text: str) -> Iterator[int]:
    yield 0
    for clause in _LATER_CLAUSE.finditer(unquoted(text)):
        yield clause.end()


def _opening_request(
    text: str, sentence: Sentence, everywhere: bool, midway: bool
) -> list[RuleClaim] | None:
    request = _REQUEST.match(text)
    if not request or (is_question(text) and not request["asked"]):
        return None
    if request["pointer"] is not None:
        return None if midway else _pointed_at(sentence, everywhere)
    claim = text[request.end() :].rstrip("?")
    if claim.endswith(":"):
        claim = f"{claim} {'; '.join(sentence.below() or sentence.fenced())}".strip()
    if len(claim.split()) < 2:
        return None
    if request["bare"] is not None and not _is_statement(claim):
        return None
    if _ABOUT_THIS_TASK.match(claim):
        return None
    if request["to"] is not None:
        casual = bool(request["forget"] or midway)
        return _order(claim, sentence, everywhere, casual and not request["always"])
    if is_rule(claim) and ONE_OFF.search(claim):
        # It is no standing rule. Asked for in so many words, it is still kept, with its date.
        return [RuleClaim("lesson", claim, everywhere=everywhere)] if request["that"] else None
    announced = ":" in request[0]
    return [_claim(claim, sentence, everywhere, _rest(sentence) if announced else "")]


def _order(text: str, sentence: Sentence, everywhere: bool, casual: bool) -> list[RuleClaim] | None:
    """Parse the text after "remember to". A `casual` one counts only if it is meant to last."""
    text = _NOT_TO.sub(lambda found: "never " if found["never"] else "do not ", text)
    standing = everywhere or STANDING.search(sentence.text)
    if _DATED.search(text) and not standing:
        return [RuleClaim("todo", text)]
    if ONE_OFF.search(text) or (
        not standing and (casual or (has_dangling_pronoun(text) and ":" not in text))
    ):
        return None
    rule = with_antecedent(text, sentence) or text
    return [RuleClaim("preference", rule, elaboration(sentence), everywhere)]


def _rest(sentence: Sentence) -> str:
    """The sentences after "remember:" that belong to it, up to one that changes the subject."""
    own = takewhile(lambda text: not is_question(text) and not _TURN.match(text), sentence.after())
    return " ".join(map(as_sentence, own))


def _is_statement(text: str) -> bool:
    if _TELLS.match(text):
        return True
    return not _NOT_A_CLAIM.match(text) and bool(is_rule(text) or _HAS_A_VERB.search(text))


def _pointed_at(sentence: Sentence, everywhere: bool) -> list[RuleClaim] | None:
    """What a bare "remember this" means: the list below, or the sentence beside it."""
    before = without_filler(sentence.before())
    told = len(before.split()) >= 3 or is_rule(before)
    told = told and not is_question(before) and not _SMALL_TALK.match(before)
    if told and not sentence.text.endswith(":"):
        earlier = Sentence(before, sentence.prose, sentence.line, max(sentence.place - 1, 0))
        text = with_antecedent(before, earlier) or before
        return [RuleClaim(kind_of(before), text, everywhere=everywhere)]
    forwards = sentence.text.endswith(":") or "this" in sentence.text or sentence.is_heading
    items = (sentence.after()[:1] or sentence.below() or sentence.fenced()) if forwards else []
    claims = []
    for item in items:
        text, here = scoped(item)
        claims.append(RuleClaim(kind_of(text), text, everywhere=everywhere or here))
    return None if sentence.text.endswith(":") and not claims else claims


def _claim(text: str, sentence: Sentence, everywhere: bool, rest: str = "") -> RuleClaim:
    whole = with_antecedent(text, sentence) or text
    return RuleClaim(kind_of(text), whole, rest or elaboration(sentence), everywhere)


def kind_of(text: str) -> MemoryKind:
    if _DEFERRAL.match(text):
        return "todo"
    return "preference" if is_rule(text) else "lesson"


def _gist(reply: str) -> list[str]:
    """The first few sentences of a reply that state something."""
    gist: list[str] = []
    for sentence in Prose(reply[:4000], typed=False).sentences():
        text = without_filler(sentence.text)
        if sentence.is_heading or is_question(text) or _OFFER.match(text):
            continue
        if text.endswith(":"):
            text = " ".join([text, *sentence.fenced()])
        if gist or (len(text.split()) >= 4 and not _SMALL_TALK.match(text)):
            gist.append(as_sentence(text))
    return gist[:4]
