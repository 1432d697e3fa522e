"""Why something went wrong, in the agent's words."""

from lorelog.extract.rules.claims import (
    Claim,
    anchored,
    as_sentence,
    has_dangling_subject,
    is_question,
    is_unsure,
    without_filler,
)
from lorelog.extract.rules.cues import Cues
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Prose, Sentence, unquoted
from lorelog.extract.rules.turns import is_mid_work

CUES = Cues(
    "cause caused culprit because problem issue bug reason tracked traced race stemmed",
    ("turns turned", "out"),
    ("due", "was were"),
    ("came", "from"),
    ("wrong", "what"),
)

_FOUND = pattern(r"(?: found~(?:it|the~bug) | got~it | i~see | fixed | done ) ~?[:,—–-]+ ~?")
_NAMED_CAUSE = pattern(r"""
    (?: (?:i~)? found~ )? (?: the~ )? (?: real~ | actual~ | underlying~ )?
    (?: (?P<root> root~cause | culprit ) | cause | problem | issue | bug
      | (?P<question> what~(?:was|went)~wrong ) )
    (?P<symptom> ~(?:of|for|with|behind)~ [^:]{3,80}? )? (?: ~here )?
    (?: (?: ~was | ~is | ~turned~out~to~be ) (?: ~that~ | :~ | ~ ) | :~ | ~[—–-]~
      | (?P<heading>:?$) )
""")
_SYMPTOM = r"""
    (?: fail(?:ed|ing|s|ures?) | crash(?:ed|ing|es)? | broke(?:n)? | break(?:s|ing) | hung | hang\w*
      | flak\w+ | tim(?:ed|ing|es)~out | timeouts? | happen\w+ | occurr?\w+ | leak\w* | slow
      | (?:was|were|kept)~\w+ing | red | looped | froze | stalled
      | deadlock\w* | dropped | missing | wrong | stale | empty
      | duplicat\w+ | twice | threw
      | [45]\d\ds? | errors? | (?:was|were|did)n't | never | panic\w* | ignored | rejected )
"""
_STATED_CAUSE = pattern(rf"""
      \b (?: was | were | is | are ) ~caused~by~ | \b (?: (?:was|were)~due~to | stemmed~from ) ~
    | ^ (?:it~)? turn(?:s|ed)~out \b
    | ^ (?:i~)? (?: tracked | traced ) ~the~ .{{3,60}}? ~to~ | \b was~a~race~(?:condition~)?between~
    | \b {_SYMPTOM} \b .{{0,80}}? ~ (?: because | came~from ) ~
    | ^ the~reason \b .{{0,80}}? \b {_SYMPTOM} \b .{{0,60}}? ~(?:is|was)~
""")
_THIS_WAS = pattern(r"^ (?: this | it | that ) ~was~ (?=a~race)")
_NEW_BEHAVIOUR = pattern(r"(?: \S+~ ){1,5} now~")
_OWN_SLIP = pattern(r"""
    \b (?: i(?!~tra(?:ck|c)ed) | no~changes? | already~exists | my | typo | syntax~error
         | missing~(?:import|comma|bracket|semicolon) | as~expected
         | intended | by~design | you~asked | sandbox | unrelated ) \b
""")
_NO_CAUSE = pattern(r"""
    (?: now | not | still | fixed | resolved | solved | gone | unclear | unknown | closed | open
      | (?!caused)\w+ed~(?:up|in|by|on|and|now)\w* | already | \#\d+ | in~\S+$ ) \b
""")
_ITS_FIX = pattern(r"""
    (?: (?:the~)?fix(?:ed)? | so | this | that | it | as~a~result | when | which
      | i~ (?: fixed | changed | added | moved | replaced | switched | made | set | now ) ) \b
""")
_EXPLAINS = pattern(r"""
    \b (?: because | needs? | requires? | expects? | caused~by | due~to | missing | must | only
         | (?:cause|problem|issue)~(?:is|was) | (?:is|are|was|were|does|has|have)(?:n't|~not)
         | stale | out~of~(?:date|sync) | conflicts? | defaults~to | depends~on | relies~on ) \b
""")
_NEXT_STEP = pattern(r"""
    (?: ^ | [,;:]~ | ~[—–-]~ | ~(?=so~) ) (?: so~ | now~ )?
    (?: let~me | let's | i'll | i~will | i~need~to | i'm~going~to ) \b .*
""")


def root_cause(sentence: Sentence) -> list[Claim]:
    text = without_filler(sentence.text)
    if found := _FOUND.match(text):
        text = text[found.end() :]
    named = _NAMED_CAUSE.match(text)
    if not named and (_NEW_BEHAVIOUR.match(text) or not _STATED_CAUSE.search(unquoted(text))):
        return []
    if is_mid_work(sentence.prose) and not (named and named["root"]):
        return []
    following = sentence.after()
    if named and named["heading"] is not None:
        return _under_heading(sentence) if named["question"] or "ause" in text else []
    if named and (_NO_CAUSE.match(text, named.end()) or len(text[named.end() :].split()) < 3):
        return []
    if named and not named["symptom"]:
        cause = text[named.end() :]
        text = "" if has_dangling_subject(cause) else f"Root cause: {cause}"
    else:
        text = anchored(_THIS_WAS.sub("The cause was ", text), sentence)
    if not is_established(text):
        return []
    detail = " ".join(as_sentence(one) for one in following if is_its_fix(one))
    return [Claim("lesson", _NEXT_STEP.sub("", text), detail)]


def _under_heading(heading: Sentence) -> list[Claim]:
    text = " ".join(map(as_sentence, heading.below()[:3]))
    if _NAMED_CAUSE.match(text) or has_dangling_subject(text) or not is_established(text):
        return []
    return [Claim("lesson", f"Root cause: {text}")]


def is_its_fix(text: str) -> bool:
    return bool(_ITS_FIX.match(text)) and not is_question(text) and not _NEXT_STEP.search(text)


def is_established(text: str) -> bool:
    if len(text.split()) < 4 or text.endswith(":") or is_question(text):
        return False
    return not is_unsure(text) and not _OWN_SLIP.search(unquoted(text))


def explanation(reply: str) -> str:
    """The sentence in which a reply says why a command has just failed, if it does."""
    for sentence in Prose(reply[:1500], typed=False).sentences():
        text = _NEXT_STEP.sub("", without_filler(sentence.text))
        if _EXPLAINS.search(text) and is_established(text):
            return as_sentence(text)
    return ""
