import textwrap

import pytest
from msgspec.structs import replace

from identity import codes
from identity.codes import BadCode, Code, decode_code, decode_token, encode_code, encode_token
from lorelog.redaction.redactor import Redactor
from lorelog.text.textfile import decode_leniently
from tests.support.chains import seed
from tests.support.relays import fails

CODE = Code("device", "https://relay.example.com", seed("pin"), seed("pool"), seed("a"), seed("b"))
LINE = encode_code(CODE)
OTHER = encode_code(replace(CODE, seed=seed("other")))
WRAPPED = textwrap.wrap(LINE, 12)


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        LINE.upper(),
        f"\ufeff# {OTHER}\r\n{LINE}\r\n",
        "\r\n".join(WRAPPED),
        "\r".join(["# a note", *WRAPPED]),
        "\n> ".join(["They wrote:", *WRAPPED, "see you soon"]),
        " \\\n".join(WRAPPED),
        "\u00a0".join(WRAPPED),
        "\n  # a note\n".join(WRAPPED),
        LINE.replace("-", "\u2011"),
        f"Your code, which starts with lorelog-device-, is `{LINE}`. Keep it safe.",
        f"{LINE}\n{LINE}\n",
        f"{encode_token(seed('token'))}\n{LINE}\n" + "and many more words " * 1000,
        "lorelog-device-" + LINE.removeprefix("lorelog-device-").replace("o", "0"),
    ],
    ids=lambda text: str(len(text)),
)
def test_a_code_is_found_however_it_was_pasted(text):
    assert decode_code(text, "device") == CODE


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_code_is_found_however_it_was_saved(encoding):
    assert (
        decode_code(decode_leniently(f"# für später\r\n{LINE}\r\n".encode(encoding)), "device")
        == CODE
    )


def test_codes_of_every_length_survive_words_that_run_on():
    for length in range(10):
        code = Code("kit", "h" * length or None, None, seed("pool"), seed("seed"))
        assert decode_code(encode_code(code) + "\nthanks", "kit") == code


def test_any_wrong_missing_or_doubled_letter_is_called_a_typo():
    # The last letter is partly padding, and what follows a whole code is ignored.
    for place in range(len("lorelog-device-"), len(LINE) - 2):
        before, letter, after = LINE[:place], LINE[place], LINE[place + 1 :]
        for typed in ("a" if letter != "a" else "b", "", letter * 2, "9"):
            with fails("mistyped_code", BadCode):
                decode_code(before + typed + after, "device")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "no_code"),
        ("some other file", "no_code"),
        (LINE + " " * codes.MOST_TEXT, "no_code"),
        (LINE[:100], "mistyped_code"),
        (encode_code(replace(CODE, kind="kit")), "wrong_code_kind"),
        (encode_token(seed("token")), "wrong_code_kind"),
        (f"{LINE}\n{OTHER}", "several_codes"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_the_code_is_named_without_being_quoted(text, code):
    with fails(code, BadCode) as caught:
        decode_code(text, "device")
    assert LINE[20:40] not in caught.value.message + caught.value.hint


def test_a_code_of_a_later_version_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(codes, "VERSION", 2)
        line = encode_code(CODE)
    with fails("upgrade_needed"):
        decode_code(line, "device")


def test_a_token_is_read_like_a_code():
    assert decode_token(f"Token: {encode_token(seed('token')).upper()}\r\n") == seed("token")


@pytest.mark.parametrize(
    "line",
    [
        *(encode_code(replace(CODE, kind=kind)) for kind in ("device", "member", "kit")),
        encode_token(seed("token")),
    ],
    ids=lambda line: line.split("-")[1],
)
def test_a_code_that_strays_into_a_transcript_is_redacted(line):
    redacted = Redactor().redact(f"please join with {line} today")
    assert redacted.startswith("please join with ") and redacted.endswith(" today")
    assert not any(line[place : place + 12] in redacted for place in range(15, len(line) - 12))


def test_a_code_does_not_show_its_secrets_in_a_traceback():
    assert repr(CODE.seed) not in repr(CODE) and CODE.seed.hex() not in repr(CODE)
