"""Compares our token shapes with Kingfisher's rules, by making up tokens from its patterns."""

import random
import re
import string
from re import _parser

import pytest
from kingfisher_sdk import Rules

from lorelog.redaction.redactor import Redactor

redact = Redactor().redact
SAMPLES = 20
NOT_COMPARED = {
    "flutterwave-public-key": "public",
    "posthog-project-api-key": "public",
    "gitlab-incoming-mail-address-token": "part of an email address",
    "vault-service-token": "its old form, `s.` and 24 characters, reads as an attribute",
    "aws-amazon-bedrock-api-key-short-lived": "the rule matches only the fixed beginning",
}
# A rule that asks for a name, a URL or a file's syntax around the secret describes no format.
NEEDS_SURROUNDINGS = re.compile(
    r"\{0,\d+\}\?|\{1,3\}=|://|curl|BEGIN|\\s[*+]|_session=|^\\\{|Endpoint="
)
CLASSES = {
    "CATEGORY_DIGIT": string.digits,
    "CATEGORY_WORD": string.ascii_letters + string.digits + "_",
    "CATEGORY_SPACE": " ",
}


def parsed(pattern):
    """Parses a pattern, less the flags and classes that only Go and Rust write this way."""
    pattern = re.sub(r"\(\?i\)", "", pattern).replace("[:alnum:]", "a-zA-Z0-9")
    return _parser.parse(pattern.replace(r"\z", "$"))


def characters(items):
    for kind, value in items:
        if kind.name == "RANGE":
            yield from map(chr, range(value[0], value[1] + 1))
        else:
            yield from chr(value) if kind.name == "LITERAL" else CLASSES[value.name]


def made_up(nodes, chance):
    text = ""
    for kind, value in nodes:
        if kind.name == "LITERAL":
            text += chr(value)
        elif kind.name == "ANY":
            text += "."
        elif kind.name == "IN":
            choices = [" "] if value[0][0].name == "NEGATE" else list(characters(value))
            text += chance.choice(
                [" "] if " " in choices else [c for c in choices if c not in "\\\r\n"]
            )
        elif kind.name == "BRANCH":
            text += made_up(chance.choice(value[1]), chance)
        elif kind.name == "SUBPATTERN":
            text += made_up(value[3], chance)
        elif kind.name == "MAX_REPEAT":
            least, most, repeated = value
            count = min(most, max(least, 32))  # Real tokens are not the shortest that rules allow.
            text += "".join(made_up(repeated, chance) for _ in range(count))
        else:
            assert kind.name == "AT", kind
    return text


def fixed_beginning(tokens):
    """Counts the leading places at which the tokens differ only as a few prefixes would."""
    return next((n for n in range(9) if len({token[: n + 1] for token in tokens}) > 8), 9)


def leaks(token, place):
    result = redact(place.replace("@@", token))
    return any(token[at : at + 12] in result for at in range(6, len(token) - 11))


@pytest.fixture(scope="module")
def formats():
    rules = Rules(cache=False)
    found = {}
    for rule in rules.metadata():
        name, pattern = rule["id"].partition(".")[2], rules.detail(rule["id"])["pattern"]
        if not rule["visible"] or name in NOT_COMPARED or NEEDS_SURROUNDINGS.search(pattern):
            continue
        chance, nodes = random.Random(name), parsed(pattern)
        tokens = [made_up(nodes, chance).strip(" ") for _ in range(SAMPLES * 3)]
        tokens = [re.sub(r"""\\?["'`;]$|\\[nrNR]$""", "", token) for token in tokens]
        if fixed_beginning(tokens) >= 3:
            found[name] = tokens[:SAMPLES]
    return found


@pytest.mark.parametrize("place", ["use @@ for now", "fix/@@", "/tmp/@@.txt", '"a\\n@@\\nb"'])
def test_each_format_with_a_distinctive_prefix_is_replaced(formats, place):
    missed = [name for name, tokens in formats.items() for token in tokens if leaks(token, place)]
    assert len(formats) > 200
    # Now and then, a short random token reads as a name. A format that we lack misses them all.
    assert {name for name in missed if missed.count(name) > 2} == set()
    assert len(missed) < 0.005 * SAMPLES * len(formats)
