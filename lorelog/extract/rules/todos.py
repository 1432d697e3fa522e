"""Work that a person put off, or that the agent says is still left."""

from lorelog.extract.rules.claims import (
    Claim,
    anchored,
    elaboration,
    is_question,
    is_unsure,
    without_filler,
)
from lorelog.extract.rules.cues import Cues
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Sentence, unquoted
from lorelog.extract.rules.turns import is_mid_work

PERSON_CUES = Cues(
    """
    todo todos later tomorrow remind eventually followup monday backlog park defer postpone shelve
    """,
    ("next another separate", "week month sprint session time release pr day ticket"),
    ("next", "iteration milestone quarter window"),
    ("point", "some"),
    ("follow", "up"),
    ("back", "come"),
)
AGENT_CUES = Cues(
    "todo todos remaining remain remains left yet outstanding unfinished followup backlog haven",
    (
        "still",
        "need needs needed do done be open missing pending failing stub stubbed unimplemented",
    ),
    ("follow", "up ups"),
    ("get", "didn did"),
    ("done implemented added written wired migrated fixed", "not"),
)

MOST_ITEMS = 5

_LATER = r"""
    (?: (?<!\band~) (?<!\bor~) later (?! ~than | ~\w{4,}s\b )
      | tomorrow | eventually | at~some~point | on~monday
      | (?:for|until)~monday
      | (?<!the~) next~(?:week|month|sprint|session|time|release|pr)
      | another~(?:day|time|session|pr)
      | (?:in|for|until|during)~the~next~
        (?: sprint | session | release | pr | iteration | milestone | quarter | \w+~window )
      | an?~(?:follow-?~?up|separate~(?:pr|ticket|session)|later~\w+) ) \b
"""
_DEFERRED = pattern(rf"""
      (?: ^ | [,;]~ | ~[—–-]~ | ~but~ | ~and~ )
      (?: (?:we|i) (?: '?ll | ~will | ~can | ~should | ~(?:still~)?(?:need|have)~to ) | let'?s
        | (?:still~)?need~to | leave | save | defer | postpone | park )
      ~ .{{3,160}}? \b (?: {_LATER} | come~back~to )
    | ^ (?: {_LATER} ,?~ (?:we|i) (?: '?ll | ~will | ~should | ~(?:still~)?(?:need|have)~to ) ~
          | (?: park | defer | postpone | shelve ) ~ .{{3,80}} ~for~now
          | remind~me~(?:{_LATER}~)?to~ | (?:we'?ll|let'?s)~come~back~to~ )
    | \b (?: can~wait~(?:until|till|for) | still~needs? \b .{{3,100}} ) ~ {_LATER}
""")
_NO_WORK = pattern(r"""
    \b (?: talk | chat | see~you | be~back | let~you~know | tell~you | explain | continue
         | see~(?:how|if)
         | pick~(?:this|it)~up | get~back~to~you | call~it | the~rest | send~you | check~back ) \b
""")
_LABEL = pattern(r"""
    (?: (?:add~a~)? todos? (?:~for~\w+(?:~\w+)?)? | for~later | backlog
      | follow-?ups? (?:~work|~needed)?
      | (?:what'?s~|what~is~)? (?: still~ )? (?: left | remaining | outstanding ) (?:~to~do)?
        (?: ~ (?: work | tasks? | items? | steps? | todos? ) )?
      | still~ (?: to~do | todo | open | missing | needed | pending | to~be~done )
      | not~ (?: yet~ )? (?: done | implemented ) (?: ~yet )? | unfinished (?:~work)? | what~remains
      | (?: one | two | three | a~few ) ~ (?: things?
                                            | items? ) ~ (?:is~|are~)? (?:still~)? (?: open | left
                                                                                 | remains? ) )
    (?: :~ | ~[—–-]~ | (?P<heading> :?$ ) )
""")
_LEFT = pattern(rf"""
      \b still~ (?: needs?~(?:to~be~\w+|\w+ing|tests|an?~(?:test|migration|fix|review))
                  | (?:has|have)~to~be
                  | to~(?:do|be~done) )
    | \b (?: is | are | remains? ) ~ (?: still~ (?: a~stub | stubbed | unimplemented | a~todo
                                                  | outstanding | failing | left ) )
    | \b (?: is | are | has | have ) (?: n't | ~not ) ~ (?: been~ )?
      (?: yet~\w+ed | (?: done | \w+ed (?:~up|~in)? ) ~yet ) \b
    | \b still~ .{{3,80}} ~(?:will~need|needs)~to~be~
    | ^ i~ (?: haven't | have~not ) ~ (?: added | implemented | written | wired | migrated
                                        | fixed ) ~
    | \b remains?~ (?: unimplemented | unfinished | untested | a~stub )
    | \b remains?~to~be~(?!seen) | ^ (?:what~remains|what's~left|the~remaining~work) ~is~
    | ^ (?: i~ )? (?: haven't | have~not ) ~ (?! run | seen | found | checked | looked | made
                                               | changed
                                            | committed | pushed | read
                                            | heard ) .{{3,160}} \b yet \b
    | ^ i~ (?: haven't~yet | didn't~get~(?:around~)?to | did~not~get~to ) ~
    | \b left~ .{{0,100}} (?: for~{_LATER} | as~a~(?:todo|follow-?up) )
    | ^ (?: you | we ) (?:'ll|~will)? ~still~need~to~
""")
_NOTHING_OR_OFFER = pattern(r"""
    ^ (?: none | nothing | no~ | n/a | all~ | \[x\] | ✅ | optional | consider )
    | \b (?: would~you | if~you(?:'d)?~(?:like|want) | want~me~to | let~me~know | i~can
           | happy~to ) \b
""")


def deferred(sentence: Sentence) -> list[Claim]:
    """What a person leaves for another time. A bare "we still need to" is an order for now."""
    text = without_filler(sentence.text)
    if is_question(text):
        return []
    if text.lower().startswith(("todo", "add a todo", "for later", "backlog")) and _LABEL.match(
        text
    ):
        return _labelled(text, sentence)
    bare = unquoted(text)
    if not _DEFERRED.search(bare) or _NO_WORK.search(bare) or is_unsure(text):
        return []
    return _todo(text, sentence)


def left_undone(sentence: Sentence) -> list[Claim]:
    text = without_filler(sentence.text)
    labelled = _LABEL.match(text)
    if not (labelled or _LEFT.search(unquoted(text))) or is_mid_work(sentence.prose):
        return []
    if labelled:
        return _labelled(text, sentence)
    return _todo(text, sentence) if _is_work(text) else []


def _labelled(text: str, sentence: Sentence) -> list[Claim]:
    label = _LABEL.match(text)
    if label is None:
        return []
    items = sentence.below() if label["heading"] is not None else [text[label.end() :]]
    return [Claim("todo", item) for item in items if _is_work(item)][:MOST_ITEMS]


def _is_work(text: str) -> bool:
    return len(text.split()) >= 2 and not is_question(text) and not _NOTHING_OR_OFFER.search(text)


def _todo(text: str, sentence: Sentence) -> list[Claim]:
    whole = "" if text.endswith(":") else anchored(text, sentence)
    return [Claim("todo", whole, elaboration(sentence))] if whole else []
