"""Damages a sample in ways that mostly keep its form, so that a parser reads on past its start."""

import json
import re

import msgspec

PIECES = [
    *" \t\n\r\0\\\"'`*_-#>|&;$%=:/.,@?!~^+()[]{}<",
    *("\n\n", "\r\n", "    ", "```", "---\n", "<!--", "-->", "[[", "](", "**", "$(", "<<", "&&"),
    *("://", "../", " OR ", "\x1b[", "\x0b", "\x1c", "\x85", "\xa0", "\u2028", "\ufeff", "\u202e"),
    *("a", "A", "aB", "a.", "a/", "a-", "a_", "a ", "a:", "0", "1.", "9" * 20, "9" * 5_000, "-1"),
    *("İ", "ß", "ſ", "²", "٣", "é", "e\u0301", "中", "😀", "0001-01-01", "9999-12-31"),
]
NUMBERS = [0, 1, -1, 2**31, 2**53, 2**63 - 1, 2**63, 2**64 - 1, -(2**63), 0.5, 1e308, -1e308]
OTHERS = [None, True, False, "", " ", "\0", [], {}, [[]], [None], [""], {"": {}}, "x" * 5_000]
TOO_DEEP = 3_000

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_SPELLINGS = [b'"\\ud83d"', b"1e999", b"NaN", b"9" * 30, b"9" * 5_000, b'"\xff"']
_PLACE = "\x01here\x01"


def text(random, sample, other):
    """`other` is a second sample, to take parts from."""
    words, others = _WORD.findall(sample), _WORD.findall(other)
    for _ in range(random.choice([1, 1, 2, 3, 8])):
        start = random.randint(0, len(words))
        end = start + random.choice([0, 0, 1, 1, 2, 5, 30])
        taken = random.randint(0, len(others))
        words[start:end] = random.choice(
            [
                [],
                [random.choice(PIECES)],
                [random.choice(PIECES)],
                [random.choice(PIECES) * random.choice([2, 3, 40])][: len(sample) < 20_000],
                words[start:end] * 2,
                [word.swapcase() for word in words[start:end]],
                others[taken : taken + random.randint(1, 12)],
            ]
        )
    return "".join(words)


def plain(random, sample, other):
    return text(random, sample.decode(), other.decode()).encode()


def raw(random, sample, other):
    start = random.randint(0, len(sample))
    end = start + random.choice([0, 1, 1, 4, len(sample)])
    return (
        sample[:start] + random.choice([b"", random.randbytes(1), other[start:end]]) + sample[end:]
    )


def document(random, sample, other):
    """JSON. Some of it is what only a hand or a broken program writes."""
    chance = random.random()
    if chance < 0.1:
        return random.choice([raw, plain])(random, sample, other)
    value = json.loads(sample)
    if chance < 0.9:
        return json.dumps(changed(random, value, json.loads(other))).encode()
    nested = [b"[" * depth + b"]" * depth for depth in (300, 900, TOO_DEEP)]
    marked = json.dumps(_replaced(random, value, lambda old: _PLACE)).encode()
    return marked.replace(json.dumps(_PLACE).encode(), random.choice(_SPELLINGS + nested))


def lines(random, sample, other):
    """JSON Lines: some are damaged, and some lost, repeated or out of order."""
    rows, others = sample.splitlines(), other.splitlines()
    for index in random.sample(range(len(rows)), random.randint(1, 1 + len(rows) // 3)):
        rows[index] = document(random, rows[index], random.choice(others))
    if random.random() < 0.5:
        rows.insert(random.randint(0, len(rows)), random.choice(rows))
        del rows[random.randrange(len(rows))]
    return b"\n".join(rows) + b"\n"


def packed(random, sample, other):
    """MessagePack."""
    chance = random.random()
    if chance < 0.1:
        return raw(random, sample, other)
    value = msgspec.msgpack.decode(sample)
    if chance < 0.95:
        return msgspec.msgpack.encode(changed(random, value, msgspec.msgpack.decode(other)))
    marked = msgspec.msgpack.encode(_replaced(random, value, lambda old: _PLACE))
    odd = random.choice([b"\x91" * TOO_DEEP + b"\xc0", b"\xdd\xff\xff\xff\xff", b"\xa1\xff"])
    return marked.replace(msgspec.msgpack.encode(_PLACE), odd)


def changed(random, value, other):
    """The value with one or two of its parts changed."""
    borrowed = [part for _, part in _parts(other)]

    def change(old):
        alike = random.choice([part for part in borrowed if type(part) is type(old)] or [old])
        match old if random.random() < 0.8 else None:
            case bool():
                return not old
            case str():
                return random.choice([text(random, old, alike)] * 3 + [alike, ""])
            case bytes():
                return random.choice([raw(random, old, alike), alike, bytes(len(old))])
            case int() | float():
                return random.choice([*NUMBERS, alike])
            case list():
                return random.choice([old[1:], old[:-1], old * 2, old[::-1], old + alike, []])
            case dict():
                dropped = random.choice([*old, None])
                return {key: part for key, part in (alike | old).items() if key != dropped}
        return random.choice([*OTHERS, *NUMBERS, random.choice(borrowed)])

    for _ in range(random.choice([1, 1, 2])):
        value = _replaced(random, value, change)
    return value


def pump(random, sample):
    """A function that gives the sample grown to a size, by repeating one short part of it."""
    at = random.choice([0, len(sample), *random.choices(range(len(sample) + 1), k=4)])
    own = sample[at : at + random.choice([1, 2, 3, 5, 8, 20, 80])].decode(errors="ignore")
    pieces = random.choices([piece for piece in PIECES if len(piece) < 20], k=2)
    unit = random.choice([own or "a", own or "a", pieces[0], pieces[0], "".join(pieces)]).encode()
    before = sample[:at].decode(errors="ignore").encode()
    after = random.choice([sample[at:].decode(errors="ignore").encode()] * 2 + [b"", b"\0"])
    return lambda size: before + unit * (size // len(unit)) + after


def _parts(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts(part, (*path, key))


def _replaced(random, value, change):
    def along(value, path):
        if not path:
            return change(value)
        copy = value.copy()
        copy[path[0]] = along(value[path[0]], path[1:])
        return copy

    return along(value, random.choice([path for path, _ in _parts(value)]))
