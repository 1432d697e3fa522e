"""Splitting a shell line into the programs that it calls."""

import re

import msgspec

from lorelog.text.patterns import pattern

LONGEST_COMMAND = 1000
"""A longer command line is not parsed, since it is a script that no memory would quote."""

_TOKEN = re.compile(
    r"""
      (?P<redirect> \d?>&\d | (?:\d|&)?>>?\ */dev/null )
    | (?P<operator> && | \|\| | [|;\n&()] )
    | (?: "(?:[^"\\]|\\.)*" | '[^']*' | \$\([^()]*\) | \\. | [^\s|;&()] )+
    """,
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_WRAPPER = pattern(r"""
      (?P<idle> time | nohup | command | exec | env | g?timeout~\d+\w? ) ~
    | (?: sudo (?:~-E)? | xvfb-run (?:~-a)? | npx (?:~-y|~--yes)? | bunx | uvx | corepack
        | (?: uv | poetry | pipenv | pdm | hatch | rye | pixi | conda ) ~run
          (?: ~ (?:--with|--extra|--group|--python|-n) ~\S+ | ~--\S+ )*
        | (?: bundle | pnpm | npm | yarn | mise | asdf ) ~exec (?:~--)?
        | \S*python[\d.]* ~-m | uv(?=~pip~) | dotenv (?:~-e~\S+)? ~-- | nix~develop~(?:-c|--command)
        | docker[ -]compose ~(?:exec|run) (?:~-\S+)* ~\S+ | docker~exec (?:~-\S+)* ~\S+
        | (?:ba|z)?sh(?=~[^-]) | arch~-\w+ ) ~
""")
_VERSIONED = re.compile(r"(python|pip)[\d.]+")
_ALIASES = {"gradlew": "gradle", "mvnw": "mvn", "gmake": "make", "podman": "docker"}


class ShellCall(msgspec.Struct, frozen=True):
    """One program's run, without the filters that its output is piped through."""

    text: str
    launcher: str
    """How the program was named and wrapped: `uv run pytest`, `.venv/bin/pytest`."""
    program: str
    arguments: tuple[str, ...]
    variables: tuple[str, ...]


def calls(command: str) -> list[ShellCall]:
    """The calls of a shell line. A here-document and all after it are left out."""
    line = command.partition("<<")[0].replace("\\\n", " ")
    if len(line) > LONGEST_COMMAND:
        return []
    found: list[ShellCall] = []
    words: list[str] = []
    filtering = False
    for token in _TOKEN.finditer(line + "\n"):
        if token["operator"]:
            if words and not filtering and not words[0].startswith("#"):
                found.append(_call(words))
            elif found and words[:1] == ["xargs"] and "kill" in words:
                pipeline = f"{found[-1].text} | {' '.join(words)}"
                found[-1] = ShellCall(pipeline, "kill", "kill", (), ())
            words, filtering = [], token[0] == "|"
        elif not token["redirect"]:
            words.append(token[0])
    return found


def _call(words: list[str]) -> ShellCall:
    text = rest = " ".join(words)
    variables, launcher = [], ""
    while words:
        if _ASSIGNMENT.match(words[0]):
            variables.append(words[0])
            words = words[1:]
        elif wrapper := _WRAPPER.match(rest):
            launcher += "" if wrapper["idle"] else wrapper[0]
            words = words[wrapper[0].count(" ") :]
        else:
            break
        rest = " ".join(words)
    if not words:
        return ShellCall(text, "", "export", tuple(variables), ())
    program, arguments = words[0].rpartition("/")[2], tuple(words[1:])
    if program == "docker-compose":
        program, arguments = "docker", ("compose", *arguments)
    if versioned := _VERSIONED.fullmatch(program):
        program = versioned[1]
    program = _ALIASES.get(program, program)
    return ShellCall(text, launcher + words[0], program, arguments, tuple(variables))
