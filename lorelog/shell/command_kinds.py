"""Classifies shell calls as inspecting, preparing the machine, or jobs that can pass or fail."""

import re

from lorelog.shell.parsing import ShellCall
from lorelog.text.patterns import pattern, vocabulary

INSPECTING_PROGRAMS = vocabulary("""
    ls cat head tail grep egrep rg ag find fd tree wc pwd echo printf which whereis type file stat
    diff cmp less more nl sed awk cut sort uniq tr jq yq xargs tee test [ [[ true false sleep date
    ps pgrep lsof ss netstat df du printenv env whoami id uname git gh curl wget ping nc dig man
    cd pushd popd for do done if then else fi while set { } apply_patch od xxd realpath readlink
    tmux screen
""")
CLIENTS = vocabulary("git gh curl wget")
"""Programs that mostly inspect, but can fail for a reason that recurs."""
_HOUSEKEEPING = vocabulary("""
    export unset source . cp mv rm ln mkdir touch chmod chown kill pkill killall fuser ulimit
""")
_PACKAGE_MANAGERS = vocabulary("npm pnpm yarn bun")
_TASK_RUNNERS = vocabulary("make just task rake tox nox")
_WITH_SUBCOMMANDS = (
    _PACKAGE_MANAGERS
    | _TASK_RUNNERS
    | vocabulary("""
    cargo go docker pip uv poetry bundle gem composer dotnet mvn gradle mix swift deno terraform
    kubectl helm apt apt-get brew python node ruby php tsx ts-node rails prisma alembic flutter ruff
    playwright bazel git gh
    """)
)
_NESTED_SUBCOMMANDS = vocabulary("compose manage.py artisan mod pr issue")
_FLAGS_WITH_VALUES = vocabulary("""
    -C -f -p -w -n --prefix --filter --workspace --cwd --dir --file --manifest-path --project
    --features --profile --env-file
""")
_ECOSYSTEMS = {
    **dict.fromkeys(vocabulary("npm pnpm yarn bun node jest vitest mocha tsc eslint tsx"), "node"),
    **dict.fromkeys(vocabulary("python pytest unittest pip uv poetry mypy ruff"), "python"),
    **dict.fromkeys(vocabulary("mvn gradle"), "java"),
}
_ACTIVITIES = (
    ("test", re.compile(r"test|jest|mocha|rspec|phpunit")),
    ("install", re.compile(r"install|\b(?:i|ci|sync|add)$")),
    ("build", re.compile(r"build|compile")),
    ("lint", re.compile(r"lint")),
)
_PREPARING = pattern(r"""
      (?! kill (?:~-\S+)* ~(?:[\d%]|\$\w) )  # The process will have another number next time.
      (?: export | unset | source | \. | chmod | chown | ln | mkdir | kill | pkill | killall | fuser
        | ulimit | createdb | createuser | redis-server | pg_ctl\w* | sysctl | protoc | ssh-add
        | venv | virtualenv | configure ) (?:~|$)
    | (?: cp | touch ) ~ .* (?: env | config | example | sample | settings )
    | rm ~ .* (?: cache | node_modules | lock | \.next | \.venv | \.pid | \.db | \.sqlite
                | \b (?:dist|build|target) \b )
    | .* -- (?: clear-?cache | cache-clear )
    | git ~ (?: submodule~update | lfs~(?:pull|install) | fetch~--(?:tags|unshallow) )
    | (?: nvm | fnm | pyenv | rbenv | asdf | mise | sdk | rustup | conda | direnv ) ~
      (?: use | local | shell | default | override | update | activate | allow | trust )
    | (?: npm | pnpm | yarn | bun ) (?: ~ (?:i|ci|link|dedupe|update) (?:~|$) ) | yarn $
    | (?! .* \b (?: test | spec ) \. \w+ (?:~|$) ) (?: \S+ ~ ){0,5}? (?: [\w./-]* [:/_-] )?
      (?: (?:re|un)?install | add | sync | up | (?:re)?start | migrate | upgrade | seed | setup
        | bootstrap | generate | codegen | gen | protos? | (?:re)?build | clean | prune | tidy
        | download | vendor | login | init | prepare | restore | enable | get | reset )
      (?: [:._-] \S* )? (?:~|$)
""")
_ASKING_ONLY = vocabulary("--version -V --help -h --collect-only --dry-run --list")
_INSPECTING = vocabulary("ps logs ls list show info view status version env images inspect why")
_INLINE_CODE = vocabulary("-c -e -p - --eval")


def _is_inspecting(call: ShellCall) -> bool:
    if call.program in INSPECTING_PROGRAMS or not _ASKING_ONLY.isdisjoint(call.arguments):
        return True
    if call.program in ("python", "node", "ruby", "perl", "php", "bash", "sh", "psql", "sqlite3"):
        return not call.arguments or not _INLINE_CODE.isdisjoint(call.arguments[:2])
    return not _INSPECTING.isdisjoint(call.arguments[:2]) or call.text.startswith("kubectl get")


def is_job(call: ShellCall) -> bool:
    """Whether a call is work such as a build or a test, whose failure can teach something."""
    return call.program not in _HOUSEKEEPING and not _is_inspecting(call)


def is_preparing(call: ShellCall) -> bool:
    """Whether a call sets up later ones, through installs, services, generated code or caches."""
    if call.program != "git" and _is_inspecting(call):
        return False
    if not call.launcher:  # It only sets a shell variable, which no other program sees.
        return False
    if call.program == "git" and call.arguments[:1] not in (("submodule",), ("lfs",), ("fetch",)):
        return False
    return bool(_PREPARING.match(" ".join([call.program, *call.arguments])[:200]))


def operands(call: ShellCall) -> list[str]:
    """The arguments that are neither flags nor their values, as far as that can be told."""
    previous = ("", *call.arguments)
    return [
        word
        for word, before in zip(call.arguments, previous, strict=False)
        if word[0] not in "-+" and before not in _FLAGS_WITH_VALUES and "=" not in before[:1]
    ]


def goal(call: ShellCall) -> tuple[str, str]:
    """Return a call's tool and its subcommand or script, which two tries at one job share."""
    tool = "npm" if call.program in _PACKAGE_MANAGERS else call.program
    if call.program not in _WITH_SUBCOMMANDS:
        return tool, ""
    words = [word for word in operands(call) if "=" not in word]
    if tool == "npm" and words[:1] == ["run"]:
        words = words[1:]
    depth = 2 if words[:1] and words[0] in _NESTED_SUBCOMMANDS else 1
    action = " ".join(word.rpartition("/")[2] for word in words[:depth])
    return tool, "install" if tool == "npm" and action in ("", "i", "ci") else action


def is_alternative(failed: ShellCall, passed: ShellCall) -> bool:
    """Whether another tool does the same job, as `make test` may do that of `pytest`."""
    if failed.program == passed.program or _activity(failed) != _activity(passed):
        return False
    general = any(
        call.program in _TASK_RUNNERS or call.program.endswith(".sh") for call in (failed, passed)
    )
    related = _ECOSYSTEMS.get(failed.program, "one") == _ECOSYSTEMS.get(passed.program, "other")
    return bool(_activity(failed)) and (general or related)


def _activity(call: ShellCall) -> str:
    name = " ".join(goal(call))
    return next((activity for activity, words in _ACTIVITIES if words.search(name)), "")
