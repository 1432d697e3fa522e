"""Tests and tidies single sentences, so that one can be read without those around it."""

import re

from lorelog.text.patterns import pattern
from lorelog.text.prose import Sentence

_FILLER = pattern(r"""
    (?: (?: ok(?:ay)? | oh | ah | also | and | but | so | btw | fyi | please | pls | plz | hey
          | just
          | by~the~way | one~(?:more|last)~thing | actually | alright | thanks | thank~you | ugh
          | looks~good | makes~sense | (?:that'?s~)?fine(?=,) | no~problem(?=,) | lgtm
          | sounds~good | note(?=:) | design~note(?=:)
          | great | good | cool | nice | perfect | yes | yeah | yep | hmm+ | well | again | lastly
          | finally | seriously | ps | however | anyway | claude | codex | important(?=:) )
        [ ,:!—–-]* [ ] )*
""")
_DANGLING_SUBJECT = pattern(r"""
      (?: it | they | he | she | its | their | those | these | both | which ) \b
    | (?: that | this ) (?: 's | ~ (?: is | was | has | had | will | would | can | could | should
        | must | one | only | also | always | never | way | \w+n't | \w+ed | broke | needs | means
        | does | works | fails | breaks | happens | takes | makes | requires | causes ) \b )
""")
_EMPTY_SUBJECT = pattern(r"""
    it (?:'s|~is) ~ (?:not~)? \w+ ~to~ | it~takes~ .{1,40} ~(?:to|for)~ | it~turn(?:s|ed)~out
""")
_DANGLING_OBJECT = pattern(r"""
    (?: [\w']+ ~ ){1,4}?
    (?: it | them | (?:that|this|those|these) (?: ~ (?:one|way|file|function|approach|thing) )? )
    (?: [.,!]* $ | [,;] | ~ (?: again | first | like | that | this | to | in | on | for | with
        | before | after | later | anymore | here | from | when | unless | because | until | as
        | tomorrow | next | out | up | into
        | without | instead | is | over | by | since | please ) \b )
""")
_NAMES_SOMETHING = re.compile(r"`|\w[_./]\w|[a-z][A-Z]")
_REFERS_BACK = pattern(r"""
    (?: it | they | that | this | otherwise | because | since | unless | except | without | else
      | but | only | if~not | if~you~don'?t | the~reason | reason ) \b
""")
_UNSURE = pattern(r"""
    \b (?: might | maybe | perhaps | probably | likely | possibly | may | could(?!~not) | would
         | i~(?:think|suspect|guess|believe|wonder) | seems? | appears? | not~sure | whether
         | ^if | suppose ) \b
""")
_PLAIN_WORD = re.compile(r"[a-z']+(?=[ ,])")
_COMMON_OPENING = pattern(r"""
    (?: the | an? | we | i | you | our | my | all | always | never | don'?t | do | use | no | stop
      | run | keep | prefer | avoid | when | if | in | for | from | this | there | only | let'?s
      | every | before | after | write | add | put | please ) \b
""")


def without_filler(text: str) -> str:
    """Drop openers such as "ok, and btw"."""
    filler = _FILLER.match(text)
    return text[filler.end() :] if filler else text


def is_question(text: str) -> bool:
    return text.rstrip("!) ").endswith(("?", "？"))


def is_unsure(text: str) -> bool:
    return bool(_UNSURE.search(text))


def has_dangling_subject(text: str) -> bool:
    return bool(_DANGLING_SUBJECT.match(text)) and not _EMPTY_SUBJECT.match(text)


def has_dangling_pronoun(text: str) -> bool:
    """Whether the text is about an "it" or a "that" which it does not name."""
    if has_dangling_subject(text):
        return True
    found = _DANGLING_OBJECT.match(text)
    return found is not None and not _NAMES_SOMETHING.search(found[0])


def with_antecedent(text: str, sentence: Sentence) -> str:
    """Prefix text that has an unexplained "it" with the sentence before. Return "" if none fits."""
    if not has_dangling_pronoun(text):
        return text
    before = without_filler(sentence.before())
    if len(before.split()) < 3 or is_question(before) or has_dangling_pronoun(before):
        return ""
    return f"{as_sentence(before)} {as_sentence(text)}"


def elaboration(sentence: Sentence) -> str:
    """Return the sentences after this one, for as long as they explain or limit it."""
    kept = []
    for text in sentence.after():
        if is_question(text) or not _REFERS_BACK.match(text):
            break
        kept.append(as_sentence(text))
    return " ".join(kept)


def as_sentence(text: str) -> str:
    """Add a full stop, and a capital where the first word cannot be a command's name."""
    text = text.strip(" ,;:—–")
    if _PLAIN_WORD.match(text) and _COMMON_OPENING.match(text):
        text = text[0].upper() + text[1:]
    return text if not text or text[-1] in ".!?…。！" or text[-1] >= "\u3000" else text + "."


def clipped(text: str, limit: int) -> str:
    """Cut text to one line of at most `limit` characters, between words where possible."""
    text = " ".join(text[: limit * 8].split())
    if len(text) <= limit:
        return text
    head = text[: limit - 1]
    words = head.rpartition(" ")[0]
    if words and not (head[-1] >= "\u3000" and len(words) < limit // 2):
        head = words.rstrip(" ,;:(—–-")
    else:
        head = head[:-1]
    return head + ("…`" if head.count("`") % 2 else "…")
