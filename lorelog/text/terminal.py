"""Makes text and JSON safe to print, so that nothing stored can drive a terminal."""

import re

import msgspec

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def printable_json(result: object) -> str:
    """DEL and the C1 controls are legal in JSON, but are escaped since a terminal acts on them."""
    text = msgspec.json.encode(result, enc_hook=lambda path: printable(str(path))).decode()
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
