"""Says why a text is not JSON, in terms of what its writer did."""

import json


def common_mistake(error: json.JSONDecodeError) -> str | None:
    """The common mistake behind a JSON error, such as a comment. It never quotes the text."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "it has a comment"
    if rest.startswith("```"):
        return "it has Markdown's ``` around it"
    if rest.startswith(("“", "”", "‘", "'")):
        return "it has quotes other than the straight double one"
    # Python points at the bracket before 3.13, and at the comma since.
    if (before.endswith(",") and rest.startswith(("}", "]"))) or "trailing comma" in error.msg:
        return "a comma stands before the closing bracket"
    return None


def cause_of(error: json.JSONDecodeError) -> str:
    """The cause of a JSON error in plain words, which quote one character at most."""
    found = error.doc[error.pos : error.pos + 1]
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
    unexpected = f", not {found!a}" if found and cause.startswith("expecting") else ""
    return common_mistake(error) or cause + unexpected
