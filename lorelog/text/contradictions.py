"""Whether one claim rules out another, as far as the English words of their titles tell.

A title is read as answers to questions, such as "whether to push to main" or "which port staging
listens on". Two claims contradict each other when they answer the same question differently.
A question includes every condition, so a rule for Python says nothing about a rule for JSON.
This is a part of `similarity.relation`, which is what to call to compare two claims.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from lorelog.text.patterns import vocabulary
from lorelog.text.words import stem

Question = tuple[str, ...]
Answers = Mapping[Question, str]


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


_LONGEST_CLAIM = 300
_WORD = re.compile(r"[~./$@-]*\w(?:[\w.:/@=-]*[\w/])?[+#%]*|[<>]=?|[!=]=")
_REASON = re.compile(r",? \(?(?:because|since|so that)\b.*|, (?:it's|its|it is|they're|as) .*")
_CLAUSE = re.compile(r"[.;!] | [—–-] |, (?=(?:we|use|always|never|don'?t|do not) )")
_CHANGE = re.compile(r"\b(?:instead$|(?<!from )now\b|switch(?:ed|ing)?|moved|migrated|changed)\b")
_GIVEN_UP = r"^we(?:'ve| have)? (?:dropped|ditched|got rid of|moved off(?: of)?)\b"
_RETIRED = r"^(\S+) (?:is|was|has been) (?:now )?(?:retired|decommissioned)\b"
_ENDING = re.compile(
    r"\b(?:any ?more|no longer|no more|stop(?:ped)? using|switch\w*|migrated|moved from)\b"
    rf"|{_GIVEN_UP}|{_RETIRED}"
)
_REJECTED = re.compile(
    r"(?:,|,? and|(?<!\bis)(?<!\bare)(?<!\bdo)(?<!\bdoes)(?<!must)(?<!should)) not (?=\S+$)"
    r"|, (?:not|never) |,? (?:instead of|rather than) |(?<=\w) over (?=[a-z]\S*(?: for .*)?$)"
)
_REWORDINGS = [
    (re.compile(source), plain)
    for source, plain in (
        (_GIVEN_UP, "not use"),
        (r"^(we .*) here\b", r"\1"),
        (r"^no (?:more )?(?=\S+$)", "not use "),
        (r"^call me\b", "user is named"),
        (r"^(?!(?:it|this|that|there) )(\S+) is (?:now )?(?:the|our) (.+)", r"\2 is named \1"),
        (r"(?<=\w) (?:is|are|lives?) (?:now )?(?:kept|stored) (in \S+)$", r" keep \1"),
        (_RETIRED, r"not use \1"),
        (r"\b(?:from (?:now|here) on|going forward|in (?:the )?future)", ""),
        (r"\b(?:these days|by the way|last (?:week|month))", ""),
        (r"\bask (?:me )?before (\w+ing\b.*)", r"not \1 without asking"),
        (r"\bstop(?:ped)? (?=\w+ing\b)", "not "),
        (r"\b(?:(?:in|for) (?:this|our) (?:repo|project|codebase)|any ?more|instead$)\b", ""),
        (r"\b(?:make sure|(?:decided|agreed|need|have|has|want you|told you)) to\b", ""),
        (r"\b(?:it'?s|it is) (?:ok|okay|fine) to\b|^(?:agreed on|decision):", ""),
        (r"\b(?:can'?t|cannot|won'?t|(?:do|does|should|must)n'?t|no (?:longer|more))\b", "not"),
        (r"\b(is|are)n'?t\b", r"\1 not"),
        (r"\b(?:switch|mov|migrat)(?:e|ed|ing)? from (\S+) to (\S+)(.*)", r"use \2\3, not \1"),
        (r"\b(?:switch|migrat)(?:e|ed|ing)? to (\S+) from (\S+)(.*)", r"use \1\3, not \2"),
        (r"\b(?:(?:go|going|went|stick|sticking) with|switch(?:ed|ing)? (?:back )?to)\b", "use"),
        (r"^we(?:'ve| have)? (?:moved|migrated) to\b", "use"),
        (r"\b(is|are) (now )?(?:called|named)\b", r"\1 \2named"),
        (r"\b(?:using|uses|prefer|chose|picked|(?:settled|decided) on)\b", "use"),
        (r"\b(?:has |have )?(?:moved|changed) to\b|\b(?:is|are) set to\b|\bare\b", "is"),
        (r"\b(?:is (?:now )?|(?:lives?|listens?|runs) (?:now )?)(?:at|on|in)\b", "is"),
        (r"'(?:s|re|ve|ll|m|d)\b", ""),
    )
]
_FILLERS = vocabulary("""
    a an the we i you our my let lets please always ever now just do does should must will
    can actually btw ok okay really team
""")
_NEGATIONS = frozenset(("no", "not", "never", "avoid"))
_OPPOSITES = {"disable": "enable", "disabled": "enabled", "false": "true", "forbidden": "allowed"}
_OPPOSITES |= {"banned": "allowed", "optional": "required"}
_CONDITIONS = _stems("for in on at when whenever if unless before after with without to except")
_MACHINES = _stems("box server host machine instance")
_SETTING = _stems("is use set pin limit keep wrap indent default expire target")
"""Verbs that set a single value, unlike "support" or "fix", which can take many."""
_ONE_WAY = _stems("""
    answer reply respond talk speak write deploy build install format indent put keep store open
""")
"""Verbs of things that are done in one way or place. One can "test" or "run" in many."""
_WAYS = _stems("in with as against using via")
_PLURAL = re.compile(r"\b\w+[^\Wiosu]s for |with \w+[^\Wiosu]s$")
_KINDS_OF_VALUE = (
    ("0", re.compile(r"\d[\d.]*")),
    ("url", re.compile(r"\w+://.*")),
    ("path", re.compile(r".*/.*")),
    ("dotted", re.compile(r".*[a-z][.@][a-z].*")),
)
_ORDERS = _stems("before after")
ALTERNATIVES = {
    stem(word) if word.isalpha() else word: group
    for group in (
        "single double",
        "tabs spaces",
        "npm pnpm yarn bun",
        "pip uv poetry pipenv",
        "jest vitest mocha",
        "pytest unittest",
        "camelcase snake_case kebab-case pascalcase",
        "absolute relative",
        "british american",
        "rebase merge",
        "lf crlf",
        "main master trunk develop",
        "dark light",
        "short long",
        "google numpy sphinx",
        "postgres postgresql mysql mariadb sqlite",
        "english german french spanish portuguese italian dutch polish russian chinese japanese",
    )
    for word in group.split()
}
"""Maps a word to its group of alternatives, of which a project uses one for a given purpose."""


class ParsedClaim(NamedTuple):
    """A title read as answers to questions, which is the form in which claims are compared."""

    answers: Answers
    """The answers that must all hold for the claim to stay true."""
    overrules: Answers
    """The answers that overrule an earlier claim which answers the same question differently."""


def contradicts(new: str, old: str) -> bool:
    """Whether the title `new` rules out the title `old`. In doubt, it does not.

    The order matters: "we no longer use Redis" ends "use Redis for sessions", but "use Redis for
    sessions" is only an exception to an earlier "never use Redis".
    """
    said, held = parse_claim(new).overrules, parse_claim(old).answers
    return any(held.get(question, answer) != answer for question, answer in said.items())


def is_choice(title: str) -> bool:
    """Whether a title says to use something, as "use pnpm" does."""
    answers = parse_claim(title).answers
    return any(asked[:2] == ("whether", "use") and answers[asked] == "True" for asked in answers)


@lru_cache(maxsize=1024)
def parse_claim(title: str) -> ParsedClaim:
    """Parse a title into answers. Several clauses only overrule, since a part may stay true."""
    if len(title) > _LONGEST_CLAIM or title.endswith(("?", "…")):
        return ParsedClaim({}, {})
    text = " ".join(re.sub(r'[`"“”*]', "", title.lower().replace("’", "'")).split())
    clauses = _CLAUSE.split(_REASON.sub("", text.rstrip(".!")))
    answers: dict[Question, str] = {}
    overrules: dict[Question, str] = {}
    for clause in clauses:
        tells_of_change, ends = bool(_CHANGE.search(clause)), bool(_ENDING.search(clause))
        for words, holds in _statements(clause):
            sure = {("whether", *words): str(holds)} | dict(_values(words) if holds else ())
            if holds and not _PLURAL.search(clause):  # "With tests" adds to "with comments".
                sure |= dict(_way(words))
            possible = dict(_possible_values(words) if holds else ())
            answers |= sure | possible
            overrules |= sure | (possible if tells_of_change else {})
            thing, purpose = _used(words)
            if thing and holds:
                answers["in use", *thing] = "True"
            elif thing and ends and not purpose:
                overrules["in use", *thing] = "False"
            elif holds and words[-2] == "is" and _shape(words[-1]) not in ("", "0"):
                answers["in use", words[-1]] = "True"
    return ParsedClaim(answers if len(clauses) == 1 else {}, overrules)


def _statements(clause: str) -> Iterator[tuple[list[str], bool]]:
    """Yield the words of what a clause chooses and rejects, each with whether it is affirmed."""
    for wording, plain in _REWORDINGS:
        clause = wording.sub(plain, clause)
    chosen, *others = _REJECTED.split(clause.strip(" ,"), maxsplit=1)
    words, holds = _words(chosen)
    if len(words) < 2:
        return
    if not others:
        yield words, holds
        return
    rejected, _ = _words(others[0])
    if not holds or not rejected:
        return
    rejected, purpose = _split(rejected[1:] if rejected[0] == "use" else rejected)
    thing, own_purpose = _used(words)
    yield [*words, *purpose], True
    if thing:
        # In "use double quotes, not single", the noun is shared.
        shared = thing[1:] if len(rejected) == 1 and rejected[0] in ALTERNATIVES else []
        yield ["use", *rejected, *shared, *own_purpose, *purpose], False
    elif not purpose and 0 < len(rejected) < len(words):
        yield [*words[: -len(rejected)], *rejected], False


def _words(text: str) -> tuple[list[str], bool]:
    """Return a statement's significant stems, and whether it is affirmed rather than negated."""
    words, holds = list[str](), True
    for word in _WORD.findall(text):
        is_main = _CONDITIONS.isdisjoint(words)
        if is_main and word in _NEGATIONS:
            holds = not holds
        elif is_main and word in _OPPOSITES:
            holds = not holds
            words.append(stem(_OPPOSITES[word]))
        elif word not in _FILLERS:
            words.append(stem(word) if word.isalpha() else word)
    if "is" in words[2:] and words[words.index("is") - 1] in _MACHINES:
        del words[words.index("is") - 1]
    return words, holds


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split words at the first condition, such as "for" or "when"."""
    end = next((at for at, word in enumerate(words) if word in _CONDITIONS), len(words))
    return [*words[:end]], [*words[end:]]


def _used(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split "use X for Y" into X and "for Y". Any other statement gives two empty lists."""
    return _split(words[1:]) if words[0] == "use" else ([], [])


def _values(words: Sequence[str]) -> Iterator[tuple[Question, str]]:
    """The words that can have only one value in their place, each with its question."""
    main, _ = _split(words)
    verb = next((at for at, word in enumerate(main) if word in _SETTING), None)
    for at, word in enumerate(words):
        is_object = verb is not None and verb < at < len(main)
        # "Wrap lines at 100" gives a value, but "use the cache on node 2" gives a condition.
        is_amount = verb is not None and at == len(main) + 1 and words[verb] not in ("use", "is")
        is_amount = is_amount and words[at - 1] in ("at", "to", "with", "after")
        is_means = at == len(main) + 1 and words[at - 1] == "with" and "use" not in main
        if word in ALTERNATIVES and (is_object or is_means):
            yield _question(words, at, ALTERNATIVES[word]), word
        elif words[at - 2 : at] == ["is", stem("named")] and at == len(words) - 1:
            yield _question(words, at, "name"), word
        elif (shape := _shape(word)) and (is_object or (is_amount and word[0].isdigit())):
            # Two files or tools may both be used, but a thing is in one place.
            is_one = "is" in main or (shape == "0" and len(words) > 2)
            if is_one:
                yield _question(words, at, shape), word


def _way(words: Sequence[str]) -> Iterator[tuple[Question, str]]:
    """Yield the question and answer for a statement that names a tool, a manner or a place."""
    thing, purpose = _used(words)
    if len(thing) == 1 and purpose[:1] == ["for"]:
        yield ("with what", *purpose), thing[0]
    at = next((at for at, word in enumerate(words) if word in _WAYS), 0)
    if at and 0 < len(value := words[at + 1 :]) <= 2 and not _ONE_WAY.isdisjoint(words[:at]):
        kind = ALTERNATIVES.get(value[0]) or ("path" if "/" in value[0] else "")
        if _CONDITIONS.isdisjoint(value) and (len(value) == 1 or words[at] == "as"):
            yield ("how", *words[: at + 1], kind), " ".join(value)


def _possible_values(words: Sequence[str]) -> Iterator[tuple[Question, str]]:
    """Yield the answers that conflict with others only if the later claim tells of a change."""
    thing, purpose = _used(words)
    if len(thing) == 1 and purpose[:1] == ["for"]:
        yield ("which", *purpose), thing[0]
    if len(words) > 2 and words[-2] == "is" and _shape(words[-1]) not in ("", "0%"):
        yield _question(words, len(words) - 1, "name"), words[-1]
    for at, word in enumerate(words):
        if word in _ORDERS and at:
            yield _question(words, at, "order"), word


def _question(words: Sequence[str], at: int, kind: str) -> Question:
    return ("which", *words[:at], f"<{kind}>", *words[at + 1 :])


@lru_cache(maxsize=16_384)
def _shape(word: str) -> str:
    """Return a value's format, which stg-2 and stg-7 share, or "" for a plain word."""
    if kind := next((kind for kind, form in _KINDS_OF_VALUE if form.fullmatch(word)), ""):
        return kind
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", word)) if re.search(r"\d", word) else ""
