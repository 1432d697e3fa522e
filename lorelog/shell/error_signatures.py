"""The stable part of an error line: what stays the same each time that one fault comes back."""

import re

import msgspec

from lorelog.text.patterns import vocabulary
from lorelog.text.words import EVERYDAY_STEMS, FUNCTION_WORDS, stem

_VOLATILE = re.compile(
    r"""
      \b \d{4}[-/]\d\d[-/]\d\d
      (?: [T\ _] \d\d[:_]\d\d[\d:_.,]* (?: Z | \ ?UTC | [+-]\d\d:?\d\d )? )?
    | \b (?: (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ )?
      (?: (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\ +\d\d?\ )?
      (?<![\d.:]) \d\d?:\d\d:\d\d [\d.,]* (?: \ ?[AP]M )?
    | \b \d[\d.]{0,12} \ ?
      (?: [mµn]?s | secs? | seconds? | m(?:in)? | minutes? | [KMG]i?B | bytes ) \b
    | \b (?: (?:at|on)\ )? (?i: line | col(?:umn)? | char | pid | process | attempt | position )
      [\ =:\#]+ \d+ (?: /\d+ )?
    | \b 0x[0-9a-fA-F]+ | \b [0-9a-f]{8} (?: -[0-9a-f]{4} ){3} - [0-9a-f]{12}
    | \b (?=[a-f]{0,64}\d) [0-9a-f]{7,} \b | \[\d+\] | \[Errno\ -?\d+\]
    | (?<=sh): \ \d+ (?=:)
    | (?<=:) (?: 3[3-9] | [45]\d | 6[0-5] ) \d{3} \b
    | (?<=://) [^\s/@]+ @ | \[REDACTED[^\]]*\]
    """,
    re.VERBOSE,
)
_PIECE = re.compile(r"[\w@$~…./\\-]+(?::\d+)*(?:\(\d+,\d+\))?")
_PLACE = re.compile(r"(?::\d+)+$|\(\d+,\d+\)$")
_PATH = re.compile(
    r"(?!@|//).*[/\\].*|\.[a-z][\w.-]*|[\w.-]+\.(?!com\b|org\b|io\b|net\b)[a-z]{1,4}"
)
_LOOPBACK = re.compile(r"127\.0\.0\.1|\[?::1\]?(?=:\d)|0\.0\.0\.0")
_LABEL = re.compile(r"[\w.]*(?:error|exception)|fatal|panic|err|npm|e")
_CODING_ERROR = re.compile(
    r"(?:Assertion|Type|Syntax|Indentation|Index|Range|ZeroDivision|Recursion)Error\b(.*)"
)
_IDENTIFIER = re.compile(r"[a-z]_[a-z]|[a-z][A-Z]|[A-Z]{2}_[A-Z]{2}(?!\w*\])")
_PORT = re.compile(r"\bport[ =](\d+)")
_ERROR_CODE = re.compile(r"[a-z]{1,2}\d{3,5}")
_GENERIC_WORDS = vocabulary("""
    abort aborted access address allowed argument assert assertion attribute available call
    callable cannot closed compilation compile completed connect connecting connection core
    crashed defined denied depth dumped eacces eaddrinuse econnrefused econnreset eexist empty
    enoent eperm equal err errno etimedout exceeded execute exit false fatal fault finished
    found got happened identifier index input int integer internal invalid key killed listen
    load local localhost locate match maximum module named none nonetype null object occurred
    operand operation package permission permitted port positional process properties property
    range reading received recognized recursion refused require required reset resolve resource
    returned rule runtime script segmentation server stack status str strictly string
    subscriptable suite symbol syntax target terminated timed timeout token true unable
    undefined unexpected unhandled unknown unsuccessful went zero
""")
_GENERIC_STEMS = EVERYDAY_STEMS.union(map(stem, _GENERIC_WORDS))


class Signature(msgspec.Struct, frozen=True):
    """The words and file names by which an error is recognised when it recurs."""

    words: tuple[str, ...]
    """The line's words in order, without paths, line numbers, times or its opening label."""
    files: tuple[str, ...]
    """The base names of the files that the error is about, but not of the one that raised it."""

    @property
    def distinctive_words(self) -> list[str]:
        """The words that few other errors have."""
        return [word for word in dict.fromkeys(self.words) if _is_distinctive(word)]


def signature_of(text: str) -> Signature:
    text = _VOLATILE.sub(" ", _LOOPBACK.sub("localhost", text)).lower()
    words, files = list[str](), list[str]()
    for piece in _PIECE.findall(_PORT.sub(r"port:\1", text)):
        piece = piece.rstrip(".-…")
        name = _PLACE.sub("", piece)
        if not _PATH.fullmatch(name):
            words += filter(None, [piece.strip("./-")])
        elif name == piece:
            files += filter(None, re.split(r"[/\\]", name.rstrip("/\\"))[-1:])
    while words and _LABEL.fullmatch(words[0]):
        del words[0]
    return Signature(tuple(words), tuple(files))


def is_generic(line: str) -> bool:
    """Whether an error line is too unspecific to look up, as most assertion and type errors are."""
    error, mistake = signature_of(line), _CODING_ERROR.search(line)
    # A mistake in code, as a rule, has a new cause each time.
    if mistake and not _IDENTIFIER.search(mistake[1].replace("NoneType", "")):
        return len(error.distinctive_words) < 3
    return not (error.words and (error.distinctive_words or error.files))


def is_same(met: Signature, known: Signature, *, cut_short: bool = False) -> bool:
    """Whether two errors match. A `known` one that was `cut_short` need only match the start."""
    if cut_short:
        start = Signature(known.words[:-1], known.files)
        return met.words[: len(start.words)] == start.words and _is_specific(start, met)
    return met.words == known.words and _is_specific(met, known)


def is_quoted_in(met: Signature, prose: Signature) -> bool:
    quoted = f" {' '.join(met.words)} " in f" {' '.join(prose.words)} "
    return quoted and len(met.words) >= 3 and _is_specific(met, prose)


def _is_specific(error: Signature, other: Signature) -> bool:
    """Whether an error is specific: it has distinctive words, or its files are in the other."""
    has_same_files = bool(error.files) and set(error.files) <= set(other.files)
    return has_same_files or bool(error.distinctive_words)


def _is_distinctive(word: str) -> bool:
    """Whether a word sets an error apart. Ports do, but other numbers and compiler codes do not."""
    if word in FUNCTION_WORDS or _LABEL.fullmatch(word) or _ERROR_CODE.fullmatch(word):
        return False
    has_name = len(word) > 1 and any(map(str.isalpha, word))
    return (has_name or ":" in word) and stem(word) not in _GENERIC_STEMS
