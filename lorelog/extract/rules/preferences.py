"""A person's standing preferences and corrections, where they did not ask to have them kept."""

from lorelog.extract.rules.claims import (
    Claim,
    anchored,
    elaboration,
    has_dangling_subject,
    is_question,
    is_unsure,
    without_filler,
)
from lorelog.extract.rules.conduct import ONE_OFF, VERB, is_rule, scoped
from lorelog.extract.rules.cues import Cues
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Prose, Sentence, unquoted

CUES = Cues(
    """
    always never ever prefer preference stop quit whenever anytime hate dislike rule convention
    policy told telling future forward repo repos repository project projects codebase monorepo
    anymore banned allowed general globally actually nope nah correction
    """,
    ("from", "now here"),
    ("time", "next every each any"),
    ("every each any", "before after"),
    ("use uses using", "we no wrong not don dont instead rather over here team"),
    ("unless without", "i asking my checking telling"),
    ("like rather only", "i"),
    ("don dont not no", "we you commits commit prs pr authored emojis dashes"),
    ("not instead", "no wrong is are"),
)

_CORRECTION = pattern(r"""
    (?: (?: no+ (?=[ ,.!—–-]+(?:we|i|use|don|do~|never|always|the|that|it|stop|this|our|no\b))
          | no+(?=[,.!])
          | nope | nah | wrong | (?:that'?s|this~is)~(?:wrong|not~right|incorrect) | correction
          | for~the~last~time | as~i~said | like~i~said ) [ ,.:!—–-]+ )+
""")
_HERE = r"""
    (?: (?:in|for)~(?:this|our)~(?:repo(?:sitory)?|project|codebase|team|monorepo) | around~here )
"""
_HENCEFORTH = pattern(r"""
    \b (?: from~(?:now|here)~on | (?:going|moving)~forward | in~(?:the~)?future
         | as~a~(?:general~)?rule
         | ^next~time | ^in~general
         | ^(?:house~|general~|new~)?(?:rule|convention|policy)(?=:) ) [,:]?
""")
_DIRECTED = pattern(r"""
    \b (?: you | we | i | me | my | let'?s | should | must | all | every | only ) \b
    | ^ (?! the~ | an?~ | \w+s~ ) \w+ ~ (?! is~ | are~ )
""")
_LOCAL_CUSTOM = pattern(rf"\b {_HERE} ,?")
_ADDRESSED = r"""
    (?: you~(?:should|must|need~to|have~to)~ | (?:make|be)~sure~(?:to|you)~ | (?:can|could)~you~
      | i(?:~want|~need|'d~like)~you~to~ | we~(?:should~|must~)? | i~(?=\w+~(?:want|use|prefer))
      | please~ )*
"""
_WHEN = r"(?: (?: when(?:ever)? | before | after | if | for | in ) ~ [^,]{1,80}? ,?~ )"
# "Always crashes" and "never got the email" describe. An order has a verb in its base form.
_ALWAYS = pattern(rf"""
    {_WHEN}?? {_ADDRESSED} (?: always | never (?:,?~ever)? | (?:don'?t|do~not)~ever ) ,?~
    (?! (?: mind | again | been | seen | heard | got | gets? | had | have~(?!the) | knew | saw | was
          | thought | said | did | the | an? | on | at | in | when | with | same | true | false
          | null
          | see | end~up | forget | hit | ran | made | done | good | fails? | \w+(?<!e)ed(?<!embed)
          | \w+(?<!br)ing | \w+(?<![su])s ) \b ) \w+ ~ \S
""")
_MUST = pattern(r"""
    .{3,60} ~ (?: (?: must | should ) ~ (?: always | never )
                | (?:is|are)~(?:banned|not~allowed) ) \b
""")
_HABIT = pattern(r"""
      (?: stop | quit ) ~ (?! work | try | look | investigat | search | debug | wait | read | think
                            | everything | anything | process | stream | poll | listen ) \w+ing ~ \S
    | i(?:'ve|~have)?~(?:already~)?(?:told|asked|keep~telling)~you~(?:\w+~){0,2}?
      (?: not~to | to~(?:never|always|stop|use) )
    | i~ (?: \w+ly~ | always~ | much~ )? prefer~ | my~preference~is~
    | i~ (?: hate | dislike | don'?t~(?:like|ever~want) ) ~ (?: it~when~you | when~you
                                                              | (?!th)\w+~?\w*s \b )
    | i'?d~rather~you~ (?: didn'?t | not | never | always ) ~ \w+ ~ (?! th | it\b )
    | only~ (?: commit | push | merge | deploy ) \b .{0,40} ~(?:when|if|after)~i~
    | i~like~ (?: my | to~(?:keep|have|review|see) ) ~
    | we~ (?: don'?t | do~not | no~longer ) ~ (?: use | allow | do | commit | push | mock
                                                | write ) ~
    | (?: this | our ) ~ (?: repo | project | codebase ) ~is~ (?:strictly~)? \S+ [ -] only \W* $
    | we~only~use~ | (?: our | the~team's ) ~ (?: convention | policy | rule ) ~(?:here~)?is~
    | i~don'?t~want~you~(?: to~ever | \w+ing ) ~
    | (?: before | after ) ~ (?: every | each | any ) ~ \w+ ,?~ (?:always~)? (?: run | update
                                                                               | check )
""")
_CLOSING_RULE = pattern(r"""
    (?: ,~ | ~[—–-]~ | ~\( )
    (?: always | (?:that's|it's|as~per|per)~(?:our|the|a~team)~(?:convention|policy|rule) ) \W* $
""")
_PAPERWORK = pattern(r"""
    (?: don'?t | do~not | no ) ~ .{0,60}
    \b (?: commits | commit~messages | prs | pr~descriptions | co-authored | emojis | em.dashes ) \b
""")
_RECURRING = pattern(rf"""
    (?: whenever | every~time | each~time | any~?time ) ~ (?:you|we|i) ~ [^,]{{3,80}}
    (?: ,~ (?:please~|also~)* | ~(?=run~|update~|make~sure) ) {VERB}
""")
_LASTING = pattern(r"""
    \b (?: ever | anymore (?=\W*$|,) | without~(?:asking|my|checking~with|telling)
         | unless~i~ (?: ask | say | tell | explicitly ) | whenever | every~time
         | (?:before|after)~(?:every|each|any)~(?:commit|push|pr|change|edit|release|merge) ) \b
""")
_ON_EACH_CHANGE = pattern(r"""
    \b (?: whenever | every~time | any~?time ) ~you~(?: touch | change | edit | modify | add ) \b
""")
_WE_USE = pattern(r"""
    (?: we (?:~use|'re~using|~are~using) | (?:this|our|the)~(?:repo|project|codebase|team)~uses ) ~
""")
_CONTRAST = pattern(r"\b (?: not | never | instead | rather~than | over | here | don'?t~\w+ ) \b")
_SWAP = pattern(r"(?: (?:only~)? use | don'?t~use | do~not~use | prefer | not~\S+~use ) ~")
_TOOL = pattern(r"""
    \b (?: p?npm | yarn | bun | npx | uv | pip3? | poetry | conda | pytest | unittest | jest
         | vitest
         | ruff | black | flake8 | eslint | prettier | biome | rg | ripgrep | podman | docker
         | gradlew? | maven | python3 | tabs | spaces | quotes | pathlib | rebase | nextest ) \b
""")
_WAY_OF_WORKING = pattern(r"""
    \b (?: commit\w* | push\w* | branch\w* | merg\w+ | rebas\w+ | prs? | pull~requests? | git
         | tests?
         | lint\w* | format\w* | comments? | docstrings? | type~(?:hints?|annotations?) | imports?
         | dependenc\w+ | migrations? | changelog | emojis? | ask\w* | generated | secrets? | ci
         | by~hand | prod(?:uction)? | deploy\w* | exports? ) \b
""")
_THIS_CASE = pattern(r"""
    \b (?: (?:the|your)~(?:first|second|third|last|other|former|latter|old|new|previous|original)
         | ^(?:i|stop)~.* ~(?:for|on|in|to)~th(?:is|at)~(?!repo|project|codebase|team|machine)\w+
         | option~\w | (?:this|that|the~\w+)~one | prefer~(?:this|that|it|the|if|yours) ) \b
""")
_THEN_DO = pattern(r"""
    ^ stop .* ~and~(?:look|tell|show|fix|check|read) | ,~(?:so~)?(?:delete|remove|drop)~(?:it|them)
""")
_FEATURE_REQUEST = pattern(r"""
    (?: add | implement | create | build | write | refactor | make | change | update | generate
      | i~(?:want|need)~an? | we~need~an? | (?:can|could)~you~(?:add|implement|create|write|make) )
    ~ (?!sure)
""")
_CORRECTED_FACT = pattern(r"""
    (?! i~ | you | .{0,20} \b (?: bug | error | problem | issue | typo | failure | button
                                | line ) \b )
    (?! .* \d (?:px|r?em|%) )
    (?: .{3,80}? ~ (?: is | are | lives? | runs? | uses? | listens | goes | go | comes? | deploys? )
      | we (?: 're | ~ (?! want | need | should | said | meant | can | have~to | \w+ed\b ) \w+ ) ) ~
    .{2,100} (?: ,~not | ~not~(?:in|on|at|from) | ~instead~of ) ~ \S
""")
_OUR_WAY = pattern(r"""
    (?: don'?t | do~not ) ~ [^,]{3,60} ,~we~ (?: use | test | write | prefer | always | never ) \b
""")
_ROLE = pattern(r"(?: you~are | you're | act~as ) ~ (?: an? | the ) ~")
_CLAUSE = pattern(
    r"(?: , | ; | ~[—–-] ) ~ (?= (?:and~|but~|please~)* (?:always|never|we~|from~now) )"
)

LONG_BRIEF = 1500
"""In a prompt longer than this, "always" and "never" are taken to be about its task."""


def preference(sentence: Sentence) -> list[Claim]:
    opened = without_filler(sentence.text)
    correction = _CORRECTION.match(opened)
    text, everywhere = scoped(without_filler(opened[correction.end() if correction else 0 :]))
    text = without_filler(text)
    asks = is_question(text) and not text.lower().startswith(("can you", "could you"))
    if asks or len(text.split()) < 3:
        return []
    corrects = bool(correction or _CORRECTION.fullmatch(sentence.before() + " "))
    claims = _read(text, sentence, everywhere, corrects)
    if claims and (ONE_OFF.search(unquoted(text)) or _THIS_CASE.search(unquoted(text))):
        return []
    return claims


def _read(text: str, sentence: Sentence, everywhere: bool, corrects: bool) -> list[Claim]:
    custom = corrects and _WE_USE.match(text)
    if custom or _is_standing(text, sentence, everywhere) or _is_standing_midway(text, sentence):
        if text.endswith(":"):
            text = " ".join([text, "; ".join(sentence.below() or sentence.fenced())]).strip()
        whole = "" if text.endswith(":") else anchored(text.rstrip("?"), sentence)
        return [Claim("preference", whole, elaboration(sentence), everywhere)] if whole else []
    corrects = corrects or sentence.text.lower().startswith("actually")
    if corrects and _CORRECTED_FACT.match(text) and not has_dangling_subject(text):
        return [Claim("lesson", text, elaboration(sentence))]
    return []


def _is_standing_midway(text: str, sentence: Sentence) -> bool:
    clause = _CLAUSE.search(unquoted(text))
    return bool(clause and _is_standing(without_filler(text[clause.end() :]), sentence, False))


def _is_standing(text: str, sentence: Sentence, everywhere: bool) -> bool:
    bare = unquoted(text)
    if marker := _HENCEFORTH.search(bare):
        rest = without_filler(f"{text[: marker.start()]} {text[marker.end() :]}".strip())
        if "future" in marker[0] or "general" in marker[0]:
            return is_rule(rest) and not is_unsure(rest)
        directed = is_rule(rest) or _DIRECTED.search(rest) or _about_working(rest)
        return bool(directed) and not is_unsure(rest) and not has_dangling_subject(rest)
    if _is_brief(sentence.prose):
        return False
    if _HABIT.match(text) or _RECURRING.match(text) or _PAPERWORK.match(text):
        return not _THEN_DO.search(bare)
    if _CLOSING_RULE.search(bare):
        return _about_working(text)
    if _ALWAYS.match(text):
        return _about_working(text) or not _asks_for_feature(sentence)
    if _MUST.match(text):
        return _about_working(text) and not _asks_for_feature(sentence)
    return _is_house_rule(text, everywhere)


def _is_house_rule(text: str, everywhere: bool) -> bool:
    local = _LOCAL_CUSTOM.search(text)
    if local and local.start() == 0:
        text = text[local.end() :].lstrip()
    if _WE_USE.match(text):
        return bool(local or everywhere or _CONTRAST.search(text))
    if _SWAP.match(text) and _TOOL.search(text) and len(text) < 120:
        return bool(local or everywhere or _CONTRAST.search(text) or " use " in text)
    if not is_rule(text):
        return False
    if _OUR_WAY.match(text):
        return True
    if text.lower().startswith(("don", "do not", "no ", "use ", "avoid", "prefer", "we ", "keep")):
        return bool(local or everywhere or _LASTING.search(text))
    return bool(_ON_EACH_CHANGE.search(text) or (_LASTING.search(text) and _about_working(text)))


def _about_working(text: str) -> bool:
    return bool(_WAY_OF_WORKING.search(text) or _TOOL.search(text))


def _is_brief(prose: Prose) -> bool:
    """Whether the prompt sets up a role or a long task, whose rules end with it."""
    if _ROLE.match(prose.text[:40].lstrip()):
        return True
    return len(prose.text) > LONG_BRIEF and sum(map(len, prose.lines)) > LONG_BRIEF


def _asks_for_feature(sentence: Sentence) -> bool:
    """Whether the prompt opens by asking for code, whose behaviour an "always" may specify."""
    first = next(sentence.prose.sentences(), sentence)
    return first.text != sentence.text and bool(_FEATURE_REQUEST.match(without_filler(first.text)))
