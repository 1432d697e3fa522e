"""How a call that passed differs from the try that failed."""

from difflib import SequenceMatcher

from lorelog.extract.rules.errors import blames_surroundings
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.purposes import goal, is_alternative, is_preparing, operands
from lorelog.extract.rules.shell import Call

_COSMETIC = pattern(r"""
    (?: -[qvxs]+ | -r[a-z]+ | --$ | (?:NO_COLOR|FORCE_COLOR|RUST_BACKTRACE|RUST_LOG|DEBUG)=
      | -- (?: quiet | verbose | silent | tb | (?:no-)?colou?r | reporter | no-header | nocapture
             | maxfail | durations | stacktrace | info | progress | log-?level ) \b ) (?: \S*$ )
""")
# These make a check pass by doing less of it.
_EVASIVE = pattern(r"""
    (?: -k | -t | -m | -run | -D(?:maven\.test\.)?skip\w* (?:=\w+)?
      | -- (?: deselect | ignore | exclude | skip | grep | lf | last-failed | fix | write
             | no-verify
             | test(?:Name|Path)\w+ | update-?snapshots? | snapshot-update | passWithNoTests
             | ignore-(?:glob|missing-imports) | exit-zero | force ) (?:=.*)? | -u ) $
""")
_NO_SUCH_TASK = pattern(r"missing~script | no~rule~to~make | command~\S+~not~found | unknown~task")
_CONCERNS_OPTIONS = pattern(r"feature | flag | option | argument | memory | heap | timeout | hang")


def is_same_job(failed: Call, passed: Call, error: str) -> bool:
    if goal(failed) == goal(passed):
        return True
    if failed.program == passed.program and not _NO_SUCH_TASK.search(error):
        return False
    if is_preparing(failed) != is_preparing(passed):
        return False
    return blames_surroundings(error) and is_alternative(failed, passed)


def is_narrower(failed: Call, passed: Call) -> bool:
    """Whether the pass may have left out the part that failed, or was about something else."""
    if any(map(_EVASIVE.match, _added(failed, passed))):
        return True
    values = {
        word
        for flag, word in zip(passed.arguments, passed.arguments[1:], strict=False)
        if flag.startswith("-") and flag not in failed.arguments and not _COSMETIC.match(flag)
    }
    before = {*operands(failed), *goal(passed)[1].split(), "run", "compose"}
    new = [word for word in operands(passed) if word not in before and word not in values]
    if goal(passed)[1] in ("install", "add"):
        # Another build or version of the same package, such as `psycopg2-binary`.
        packages = tuple(word for word in operands(failed)[1:] if len(word) > 3)
        new = [word for word in new if not _is_variant(word.strip("'\""), packages)]
    return any("=" not in word or "==" in word for word in new if word not in (".", "./..."))


def _is_variant(word: str, packages: tuple[str, ...]) -> bool:
    return any(word.startswith(name) and not word[len(name) :][:1].isalpha() for name in packages)


def is_other_way(failed: Call, passed: Call, error: str) -> bool:
    """Whether the call was changed in a way that can account for its passing."""
    added, removed = _added(failed, passed), _added(passed, failed)
    if any(_is_typo(old, new) for old in removed for new in added):
        return False
    if any(word in passed.variables for word in added):
        return True
    if not blames_surroundings(error) and not _CONCERNS_OPTIONS.search(error):
        return any(word[0] == "-" or "=" in word for word in added)
    if failed.launcher != passed.launcher or goal(failed) != goal(passed):
        return True
    return bool(added) or any(word[0] == "-" and word in error for word in removed)


def new_variables(failed: Call, passed: Call) -> list[str]:
    """The variables that were added, if nothing else was."""
    added = _added(failed, passed)
    alone = failed.launcher == passed.launcher and set(added) <= set(passed.variables)
    return added if alone else []


def _added(old: Call, new: Call) -> list[str]:
    known = {*old.variables, *old.arguments, "run"}
    words = (*new.variables, *new.arguments)
    return [word for word in words if word not in known and not _COSMETIC.match(word)]


def _is_typo(old: str, new: str) -> bool:
    if "=" in old or abs(len(old) - len(new)) > 1 or max(len(old), len(new)) > 80:
        return False
    return sorted(old) == sorted(new) or SequenceMatcher(None, old, new).ratio() >= 0.85
