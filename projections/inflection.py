"""Stems the words of scripts other than Latin, which SQLite's English stemmer leaves as they are.

A word's script picks its stemmer, and its neighbours do not, so a query is stemmed as a stored text
is. A change here, or to the pinned PyStemmer, is a change of `projections.tokens`.
"""

import re
from functools import lru_cache

_CYRILLIC, _GREEK, _ARABIC = "\u0400-\u0481\u048a-\u052f", "\u0386\u0388-\u03ce", "\u0621-\u06d3"
_WORD = f"[{_CYRILLIC}]+|[{_GREEK}]+|[{_ARABIC}]+"
_SHORTEST = 3
_LONGEST = 40

# With these letters replaced, most Ukrainian and Belarusian endings are Russian ones.
_AS_RUSSIAN = str.maketrans("ёіїєґў", "еииегв")
_FLEETING_VOWEL = "(?<=.[бвгджзлмнпрстфхчшщ])[ое](?=к$)|(?<=[ао])[ей](?=к$)"

_ARABIC_SPELLING = str.maketrans("أإآىةیک", "ااايهيك", "\u0640")
_ARABIC_PREFIX = "^(?:[وبكف]?ال|لل|و(?=...))(?=..)"
_ARABIC_SUFFIXES = ("ها", "ان", "ات", "ون", "ين", "يه", "ه", "ي")

_KOREAN_ENDING = (
    "(?<=[가-힣]{2})(?:에서는|에서|에게|에는|으로|부터|까지|처럼|보다|입니다|합니다|됩니다|"
    "했습니다|해주세요|하세요|해줘|한다|했다|하기|하는|하고|하면|해서|된다|되는|"
    "[은는이가을를의에와과도로만])$"
)


def stemmed(text: str) -> str:
    """The text with its Cyrillic, Greek and Arabic words replaced by their lower-case stems."""
    return re.sub(_WORD, lambda word: _stem(word[0]), text)


def without_particle(text: str) -> str:
    """The text without the particle or verb ending of its last word, if that word is Korean."""
    return re.sub(_KOREAN_ENDING, "", text) if "가" <= text[-1:] <= "힣" else text


@lru_cache(maxsize=32_768)
def _stem(word: str) -> str:
    word = word.lower()
    if len(word) > _LONGEST:
        return word
    if word[0] < "\u0400":
        return _snowball("greek", word) or word
    return _russian(word) if word[0] < "\u0600" else _arabic(word)


def _russian(word: str) -> str:
    """Stem a Cyrillic word until it stops changing. Snowball cuts "токены" only to "токен"."""
    word = word.translate(_AS_RUSSIAN)
    while _SHORTEST <= len(shorter := _snowball("russian", word)) < len(word):
        word = shorter
    return re.sub(_FLEETING_VOWEL, "", word)  # "ошибок" is a form of "ошибка".


def _arabic(word: str) -> str:
    """Stem an Arabic word by Larkey's light stemming. Snowball's stem changes with the article."""
    word = re.sub(_ARABIC_PREFIX, "", word.translate(_ARABIC_SPELLING))
    for suffix in _ARABIC_SUFFIXES:
        if len(word) - len(suffix) >= 2:
            word = word.removesuffix(suffix)
    return word


def _snowball(language: str, word: str) -> str:
    from Stemmer import Stemmer

    return str(Stemmer(language, 0).stemWord(word))  # Threads may not share a stemmer.
