"""Reading a command's output: whether it failed, and the one line that says why."""

import re

from lorelog.extract.rules.patterns import pattern

_LONGEST_LINE = 300
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_FAILURE_CUES = ("rror", "RROR", "ERR", "ail", "FAIL", "not found", "denied", "atal", "***", "No ")
_FAILURE = re.compile(
    r"""
    ^ [ ]{0,8}
    (?: (?:FAILED|FAIL|ERROR|FAILURE) \b | ---\ FAIL | npm\ (?:ERR!|error) | E\ {3} | E:\  | panic:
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
_SURROUNDINGS = pattern(r"""
      not~found | no~such~(?:file|table|host|column) | no~module~named | not~installed
    | (?:cannot|can't|could~not|couldn't|unable~to|failed~to)~
      (?: find | connect | open | load | resolve | locate | access | create | start | reach | run )
    | connection~(?:refused|reset) | denied | not~permitted | already~(?:in~use|allocated)
    | (?-i: \b E (?:CONN\w+|ACCES|NOENT|ADDRINUSE|RESOLVE|MFILE|NOSPC|BADENGINE|PERM) \b )
    | (?-i: ERR_[A-Z_]+ | KeyError:~'[A-Z_]+' ) | environment~variable | env~var | not~set
    | must~be~set | is~required | missing | does(?:~not|n't)~exist | unsupported | not~supported
    | incompatible | requires? \b | out~of~(?:memory|date|sync) | too~many~open | no~space~left
    | un(?:recogni[sz]ed|known)~(?:arg|option|flag|command) | externally.managed | certificate
    | no~rule~to~make | no~matching | timed~out | is~locked | mismatch\b | unauthori[sz]ed
    | did~not~initiali[sz]e | undefined~reference | not~configured | improperlyconfigured
    | compiled~against | exec~format | no~configuration | pending | outdated | without~
    | not~running | daemon~running | inconsistent | not~a~(?:git|go)~ | does~not~contain~main
""")
_NAMED_ERROR = re.compile(
    r"""
      \w (?:Error|Exception) \b .{0,20} : | \b (?i:error|fatal|panic) (?:\[\w+\]|\ TS\d+)? :\ *\S
    | ^E\ {3} | panicked\ at | \.\w{1,4}:\d+(?::\d+)?:\ \S
    """,
    re.VERBOSE,
)
_TROUBLE = pattern(r"error | fail | ERR! | cannot | invalid | unexpected | refus | abort | killed")
_NOISE = pattern(r"""
      (?:npm~)?warn | \W* (?:exit~code|process~exited|command~failed|traceback|note:|hint:|help:)
    | at~ | file~" | raise~ | throw~ | [>$] | [=_-]{3} | \d+~?\| | import~ | from~\S+~import
    | npm~(?:ERR!|error) (?: ~(?:code|errno|path|syscall|a~complete~log) | $ )
    | make\S*~\*\*\*~\[ | require~stack | .* (?: warning: | \.\.\.~ok$ | ~PASSED )
    | importerror~while | \W*elifecycle | error:~could~not~compile | [✓✔]
""")
_PREFIX = re.compile(
    r"E {2,}|npm (?:ERR!|error) |#\d+ [\d.]+ |(?:/\w+)*/?(?:ba|z)?sh: (?:line )?(?:\d+: )?"
)


def shows_failure(output: str) -> bool:
    """Whether the output is that of a failure, for when the exit status is hidden."""
    tail = output[-1500:]
    if not any(map(tail.__contains__, _FAILURE_CUES)):
        return False
    tail = _COLOUR.sub("", tail)
    if _SUCCESS.search(tail) and not _COUNTED_FAILURE.search(tail):
        return False
    return bool(_FAILURE.search(tail))


def blames_surroundings(error: str) -> bool:
    """Whether the error is about the machine or the set-up, rather than the code's logic."""
    return "ssert" not in error and bool(_SURROUNDINGS.search(error))


def telling_line(output: str) -> str:
    """The line that best says what went wrong. Empty if none does."""
    best, best_rank = "", 0
    for raw in _COLOUR.sub("", output).splitlines():
        line = raw.strip()[:_LONGEST_LINE]
        if len(line) < 6 or _NOISE.match(line):
            continue
        named = bool(_NAMED_ERROR.search(line))
        rank = 3 * blames_surroundings(line) + 2 * named + (named or bool(_TROUBLE.search(line)))
        if rank > best_rank:
            best, best_rank = line, rank
    prefix = _PREFIX.match(best)
    return " ".join(best[prefix.end() if prefix else 0 :].replace("`", "'").split())
