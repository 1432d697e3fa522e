"""A simple stemmer, and lists of the words that say little about what a text is about."""

import re
from functools import cache, lru_cache

from lorelog.text import stopwords
from lorelog.text.patterns import vocabulary
from projections.inflection import stemmed

OF_ENGLISH = vocabulary("""
    a about above actually after again ahead all almost already also always am an and another any
    anything anyway are aren around as at away awesome back be because been before being below
    better between both but by can cannot cheers come cool could couldn d did didn do does doesn
    doing don done down during each either else enough etc even ever every everything few fine for
    from further get gets getting give go goes going gone good got great had hadn has hasn have
    haven having he hello her here hers hey hi him his hmm how however i if in instead into is isn
    it its itself just keep know let lets like ll look looking looks lot m many may maybe me might
    mine more most much must my myself need needs never next nice no nope nor not nothing now of
    off oh ok okay on once one only onto or other others our ours out over own per perfect perhaps
    please pls quite rather re really right s said same say see seem seems shall she should shouldn
    since so some something sorry still such sure t tell than thank thanks that the their them then
    there these they thing things think this those though through thus thx to too under unless
    until up upon us ve very via want wanted wants was wasn way we well were weren what whatever
    when whenever where whether which while who whom whose why will with within without won would
    wouldn yeah yep yes yet you your yours
""")
_OF_OTHER_LANGUAGES = vocabulary("""
    al auf aus aux avec bitte ce cette com como con dans das dem den der des die du ein eine el
    elle en es est esta este et für gracias ich il ist la las le les los merci mit nicht nous para
    pas por pour que qui se sie sind sur um uma un una und une von vous wie wir zu de danke
""")
FUNCTION_WORDS = OF_ENGLISH | _OF_OTHER_LANGUAGES
STOP_WORDS = FUNCTION_WORDS | stopwords.SPACED
"""The words that are left out of searches."""

# The vocabulary of every programming task. These count towards a match, but never make one.
_EVERYDAY = """
    add agree alternative answer app apply approach ask attempt bad bit branch break briefly broken
    bug build call careful carry case change check class clean clear clearer code command comment
    commit concise confirm continue correct create current debug delete describe detail diff
    different directory doc docstring double earlier easier edge edit error exactly example exist
    expect explain fail failure fast faster feature file find finish first fix folder follow forget
    format function handle happen help hint idea implement improve investigate issue last later
    leave left lgtm line lint list little log long longer made make mean meant merge message method
    mind miss missing mistake morning move name new number old open option output part pass path
    plan possible previous print problem proceed project properly pull push put question ran read
    readme ready redo refactor remember remove rename repo request rerun rest result retry return
    revert review run safe save second set short shorter show simple simpler simply skip small
    smaller sound start step stop suggest suggestion summarise summarize summary take task test
    three tidy time today try two type typo understand undo update use user value variable verify
    version wait walk whole wonder work worry write wrong
"""

BRANDS = vocabulary("""
    fastapi github gitlab graphql ios javascript macos mongodb mysql next.js node.js numpy openai
    openapi postgresql pytorch readme.md typescript vue.js
""")

_NOT_LATIN = re.compile(r"[^\W\d\x00-\u024f]")
_ENDING = re.compile(r"(?<=\w{3})(?:(?<=(\w))\1)?(?:ing|ed)$|(?<=\w\w[^s])e?s$|(?<=\w{3})e$")


@lru_cache(maxsize=16_384)
def stem(word: str) -> str:
    """Crudely strip a lower-case word's ending, so that the forms of one word compare equal."""
    return _ENDING.sub("", word if word.isascii() else stemmed(word)).replace("y", "i")


EVERYDAY_STEMS = frozenset(map(stem, _EVERYDAY.split()))
_EVERYDAY_ELSEWHERE = frozenset(stopwords.EVERYDAY.split())


def is_everyday(word: str) -> bool:
    """Whether a lower-case word belongs to every programming task, in any language."""
    if word.isascii():
        return stem(word) in EVERYDAY_STEMS or word in _EVERYDAY_ELSEWHERE
    return stem(word) in _everyday_stems_elsewhere()


@cache
def _everyday_stems_elsewhere() -> frozenset[str]:
    return frozenset(map(stem, _EVERYDAY_ELSEWHERE))


def looks_english(text: str) -> bool:
    """Whether text may be English: it lacks much of another script or language's function words."""
    if 3 * len(_NOT_LATIN.findall(text)) > sum(map(str.isalpha, text)):
        return False
    words = set(text.lower().split())
    return len(words & _OF_OTHER_LANGUAGES) <= len(words & OF_ENGLISH) + 2
