"""Reading a command's output: whether it failed, and the one line that says why."""

import re

from lorelog.text.patterns import pattern

_LONGEST_LINE = 300
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_FAILURE_CUES = ("err", "fail", "not found", "denied", "fatal", "***", "no ", "exception", "panic:")
_FAILURE = re.compile(
    r"""
    ^ [ ]{0,8}
    (?: (?:FAILED|FAIL|ERROR|FAILURE|FATAL) \b | ---\ FAIL | npm\ (?:ERR!|error) | E\ {3} | E:\
      | panic:
      | (?:error|fatal|Error) (?:\[\w+\]|\ TS\d+)? : | Traceback\ \( | make\S{0,5}\ \*\*\*
      | [\w.]{1,60} (?:Error|Exception) (?:\ \[\w+\])? : | \W{0,3} (?:ELIFECYCLE|ERR_PNPM)
      | BUILD\ FAIL | \[ERROR\] | Error\ response | Cannot\ connect )
    | \b [1-9]\d{0,5} \ (?: failed | failing | failures? | errors? ) \b
    | :\ (?: command\ not\ found | not\ found$ | Permission\ denied | (?:fatal\ )?error[:\ ]
           | No\ module\ named | No\ such\ file )
    """,
    re.VERBOSE | re.MULTILINE,
)
_SUCCESS = re.compile(
    r"""
    \b \d{1,6}\ pass(?:ed|ing) \b | test\ result:\ ok | BUILD\ SUCCESS
    | Successfully\ (?:built|inst)
    """,
    re.VERBOSE,
)
_COUNTED_FAILURE = re.compile(r"\b[1-9]\d{0,5} (?:failed|failing|failures?|errors?)\b")
# The lookahead spares trying every branch at each word's end.
_ENVIRONMENT = pattern(r"""
    \b (?=\w) (?:
      not~found | no~such~(?:file|table|host|column) | no~module~named | not~installed
    | (?:cannot|can't|could~not|couldn't|unable~to|failed~to)~
      (?: find | connect | open | load | resolve | locate | access | create | start | reach )
    | connection~?(?:refused|reset|error)
    | denied | not~permitted | already~(?:in~use|allocated)
    | (?-i: \b E (?:CONN\w+|ACCES|NOENT|ADDRINUSE|RESOLVE|MFILE|NOSPC|BADENGINE|PERM) \b )
    | (?-i: ERR_[A-Z_]+ | KeyError:~'[A-Z_]+' ) | environment~variable | env~var | not~set
    | must~be~set | is~required | missing | does(?:~not|n't)~exist | unsupported | not~supported
    | incompatible | requires? \b | out~of~(?:memory|date|sync) | too~many~open | no~space~left
    | un(?:recogni[sz]ed|known)~(?:arg|option|flag|command) | externally.managed | certificate
    | no~rule~to~make | no~matching | timed~out | is~locked | mismatch\b | unauthori[sz]ed
    | did~not~initiali[sz]e | undefined~reference | not~configured | improperlyconfigured
    | compiled~against | exec~format | no~configuration | pending~migration | outdated | without~
    | no~matches~found | (?<=:~)EOF$ | deprecated | blocked | ignored~by | checked~out
    | not~running | daemon~running | inconsistent | not~a~(?:git|go)~ | does~not~contain~main )
""")
# A compiler's "cannot find" and "missing" are about the code, unless they name a whole package.
_CODE = pattern(r"""
      assert | (?: type | name | attribute | reference | value ) error | cannot~find~symbol
    | (?: error\[E\d+\] | error~TS\d+ | \.\w{1,4}:\d+(?::\d+)?:~error )
      (?! .* (?: find~(?:module|crate) | no~such~file | stubs ) )
""")
_NAMED_ERROR = re.compile(
    r"""
      \w (?:Error|Exception) \b .{0,20} : | \b (?i:error|fatal|panic) (?:\[\w+\]|\ TS\d+)? :\ *\S
    | ^E\ {3} | panicked\ at | \.\w{1,4}:\d+(?::\d+)?:\ \S
    """,
    re.VERBOSE,
)
_TROUBLE = pattern(r"error | fail | ERR! | cannot | invalid | unexpected | refus | abort | killed")
_MAY_BE_ERROR = re.compile(
    r"""
      err | fa(?:il|tal) | exception | panic | no | n't | un | in(?:valid|co) | mis | requi | refus
    | matches | eof$ | deprec | block | ignored | denied | already | out | must | env
    | locked | pending | cert | too | abort | killed | \d:\s
    """,
    re.VERBOSE,
)
_NOISE = pattern(r"""
      (?:npm~)?warn | \W* (?:exit~code|process~exited|command~failed|traceback|note:|hint:|help:)
    | at~ | file~" | raise~ | throw~ | >~~ | \$ | [=_-]{3} | \d+~?\| | import~ | from~\S+~import
    | npm~(?:ERR!|error) (?: ~(?:code|errno|path|syscall|a~complete~log) | $ )
    | make\S*~\*\*\*~\[ | require~stack | .* (?: warning: | \.\.\.~ok$ | ~PASSED )
    | importerror~while | \W*elifecycle | error:~could~not~compile | [✓✔●]
    | (?:\S+~){0,2} \((?:pass|fail)\) | [\d ]+│ | received: | \S* cd: | found~\d+~errors?
""")
_VARYING = re.compile(r"(?<![@\w])[\w.~$-]*/\S*|\b[0-9a-f]{7,}\b|\d+")
_PREFIX = re.compile(
    r"(?:@[\w-]+/[\w-]+[: ]\w+: )?"  # A monorepo's runner names the package and its script.
    r"(?:E {2,}|[>│] |npm (?:ERR!|error) |#\d+ [\d.]+ "
    r"|(?:/\w+)*/?(?:ba|z)?sh: ?(?:line )?(?:\d+: )?)?"
)
_QUOTED_ERROR = re.compile(r'` failed with "(.*?)"\. That went away')


def shows_failure(output: str) -> bool:
    """Whether the output is that of a failure, for when the exit status is hidden."""
    tail = _COLOUR.sub("", output[-1500:])
    return any(map(_FAILURE.search, _suspect_lines(tail))) and not shows_success(tail)


def shows_success(output: str) -> bool:
    tail = _COLOUR.sub("", output[-1500:])
    return bool(_SUCCESS.search(tail)) and not _COUNTED_FAILURE.search(tail)


def quoted_error(body: str) -> str:
    """Return the error that the body of a rule-made fix quotes, or "" for any other body."""
    found = _QUOTED_ERROR.search(body[:1_000])
    return found[1] if found else ""


def _suspect_lines(output: str) -> list[str]:
    lowered = output.lower()
    cues = [cue for cue in _FAILURE_CUES if cue in lowered]
    if not cues:
        return []
    lines = list(zip(output.split("\n"), lowered.split("\n"), strict=True))
    return [line[:_LONGEST_LINE] for cue in cues for line, lower in lines if cue in lower]


def error_key(error: str) -> str:
    """Reduce an error line to a key that ignores its paths, numbers and hashes."""
    return " ".join(_VARYING.sub(" ", error.lower()).split())[:70]


def is_environment_error(error: str) -> bool:
    """Whether the error is about the machine or the set-up, rather than the code's logic."""
    return bool(_ENVIRONMENT.search(error)) and not _CODE.search(error)


def main_error_line(output: str) -> str:
    """Return the line of a command's output that best says what went wrong, or "" if none does."""
    best, best_rank = "", 0
    lines = _COLOUR.sub("", output).splitlines()
    # pytest marks the error's own lines, and prints source code around them.
    for raw in [line for line in lines if line.startswith("E   ")] or lines:
        line = raw.strip()[:_LONGEST_LINE]
        if len(line) < 6 or not _MAY_BE_ERROR.search(line.lower()) or _NOISE.match(line):
            continue
        named = bool(_NAMED_ERROR.search(line))
        rank = 3 * is_environment_error(line) + 2 * named + (named or bool(_TROUBLE.search(line)))
        if rank > best_rank:
            best, best_rank = line, rank
    prefix = _PREFIX.match(best)
    return " ".join(best[prefix.end() if prefix else 0 :].replace("`", "'").split())
