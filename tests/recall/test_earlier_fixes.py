import pytest

from lorelog.recall.earlier_fixes import error_in
from lorelog.shell.error_signatures import is_same, signature_of
from lorelog.text.recall_headings import EARLIER_FIX, without_recalled_text
from tests.support.hooks import ids_in
from tests.support.transcripts import Claude, fix_the_tests

REDIS = "E   redis.exceptions.ConnectionError: Error 111 connecting to localhost:6379."
SAME = [
    (
        "/home/a/shop/db/pool.py:41: OperationalError: relation tenants_v2 does not exist",
        "/srv/ci/pool.py:97: OperationalError: relation tenants_v2 does not exist",
    ),
    (
        "2026-03-01T10:22:01.511Z [4411] FATAL: role deploy does not exist",
        "2026-11-20 08:00:59 UTC [97] FATAL: role deploy does not exist",
    ),
    (
        "src/a.ts(3,21): error TS2307: Cannot find module '@acme/ui'",
        "web/b.tsx(88,2): error TS2307: Cannot find module '@acme/ui'",
    ),
    (
        "Error: lock on tenants held by pid 311 for 2.5s, request 9f8e7d6c5b4a",
        "Error: lock on tenants held by pid 7 for 31 seconds, request 00aa11bb22cc",
    ),
    ("Error: connect ECONNREFUSED 127.0.0.1:5432", "Error: connect ECONNREFUSED ::1:5432"),
    ("up.sh: 3: docker: not found", "./ci/run.sh: 14: docker: not found"),
    (
        "error: cannot open cache /tmp/x81/index.bin: schema mismatch at line 4",
        "error: cannot open cache $TMPDIR/other.bin: schema mismatch at line 19",
    ),
    (
        "Error: ENOENT: no such file or directory, open '/work/app/.env.local'",
        "Error: ENOENT: no such file or directory, open '.env.local'",
    ),
    (
        "Mar  3 10:01:02 error: handshake from 10.0.0.1:51234 rejected by <Tls at 0x7f3a10>",
        "Dec 24 23:59:00 error: handshake from 10.0.0.1:40001 rejected by <Tls at 0x55bb20>",
    ),
]
OTHER = [
    ("ModuleNotFoundError: No module named 'yaml'", "ModuleNotFoundError: No module named 'toml'"),
    ("ImportError: No module named 'yaml'", "ImportError: No module named 'yaml.loader'"),
    ("Error: connect ECONNREFUSED 127.0.0.1:5432", "Error: connect ECONNREFUSED 127.0.0.1:6379"),
    ("error: port 8080 is already in use", "error: port 3000 is already in use"),
    ("Error: Cannot find module './cart/total'", "Error: Cannot find module './user/name'"),
    ("Error: Cannot find module '@acme/ui'", "Error: Cannot find module '@acme/db'"),
    ("KeyError: 'DATABASE_URL'", "KeyError: 'REDIS_URL'"),
    ("error: table orders is locked", "error: table orders is missing"),
    (
        "FileNotFoundError: [Errno 2] No such file or directory: 'data/seed.csv'",
        "FileNotFoundError: [Errno 2] No such file or directory: 'data/rates.csv'",
    ),
]
GENERIC = [
    "AssertionError: assert 404 == 200",
    "tests/test_a.py:12: AssertionError: expected true to be false",
    "Error: Process completed with exit code 1.",
    "make: *** [Makefile:4: test] Error 2",
    "error: Permission denied",
    "Segmentation fault (core dumped)",
    "SyntaxError: invalid syntax",
    "AssertionError: assert 'cart' == 'basket'",
    "AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:",
    "TypeError: Cannot read properties of undefined (reading 'map')",
    "IndexError: list index out of range",
    "ConnectionRefusedError: [Errno 111] Connection refused",
    "TypeError: 'NoneType' object is not subscriptable",
    "Error: Timeout of 2000ms exceeded",
    "3 failed, 12 passed in 4.1s",
    "FAILED",
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_paths_places_and_times_make_no_other_error(one, other):
    assert is_same(signature_of(one), signature_of(other))


@pytest.mark.parametrize(("one", "other"), OTHER)
def test_another_name_port_or_complaint_does(one, other):
    assert is_same(signature_of(one), signature_of(one))
    assert not is_same(signature_of(one), signature_of(other))


@pytest.mark.parametrize("output", GENERIC)
def test_an_error_that_could_be_anyones_is_not_looked_up(output):
    assert error_in("make test", output, True, "/work") is None


@pytest.mark.parametrize(
    "output",
    [
        "SyntaxError: Cannot use import statement outside a module",
        "TypeError: Cannot read properties of undefined (reading 'billingPlan')",
        "AttributeError: module 'numpy' has no attribute 'float'",
    ],
)
def test_an_error_in_code_is_looked_up_if_it_says_enough(output):
    assert error_in("make test", output, True, "/work") == signature_of(output)


@pytest.fixture
def fix(machine):
    machine.read(fix_the_tests(Claude(machine)))
    (lesson,) = machine("recall", "list", "--kind", "lesson")["memories"]
    return lesson["id"]


def test_a_known_error_is_answered_with_its_fix_once_in_a_context(machine, hooks, fix):
    assert fix in hooks.prompt("Why does redis refuse connecting in the checkout tests?")
    text = hooks.failed("python -m pytest tests/test_cart.py", f"collected 3\n{REDIS}\n1 failed")
    assert (ids_in(text), text.partition("\n")[0]) == ([fix], EARLIER_FIX)
    assert "docker compose up -d redis" in text
    assert without_recalled_text(text) == ""
    hooks.restart()
    assert hooks.failed("pytest", REDIS) == ""
    assert fix in hooks.failed("pytest", REDIS, agent_id="helper")


def test_a_failure_is_seen_without_its_exit_status(hooks, fix):
    piped = {"stdout": f"{REDIS}\n1 failed", "stderr": "", "interrupted": False}
    assert hooks.ran("pytest", piped) == ""
    assert fix in hooks.ran("pytest 2>&1 | tail", piped)
    assert hooks.ran("pytest", f"{REDIS}\n3 passed", agent="codex") == ""
    assert fix in hooks.ran("pytest", REDIS, agent="codex")


def test_it_is_quiet_for_other_errors_and_for_reading_about_this_one(machine, hooks, fix):
    assert hooks.failed("pytest", REDIS.replace("6379", "6380")) == ""
    assert hooks.failed("pytest", "E   redis.exceptions.ResponseError: unknown command") == ""
    assert hooks.ran("cd logs && tail ci.log", REDIS, agent="codex") == ""
    assert hooks.ran("git log -p", REDIS, agent="codex") == ""
    assert hooks.failed("pytest", REDIS, is_interrupt=True) == ""
    assert hooks.failed("pytest", REDIS, cwd=machine.folder("other")) == ""
    assert hooks.failed("pytest", REDIS, variables={"LORELOG_FIX_CONTEXT": "off"}) == ""
    machine("recall", "retract", fix)
    assert hooks.failed("pytest", REDIS) == ""
    machine("recall", "restore", fix)
    assert fix in hooks.failed("pytest", "x" * 100_000 + f"\n{REDIS}")


def test_an_error_that_was_stored_cut_short_is_still_known(machine, hooks):
    reasons = " ".join(f"reason{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")
    error = f"error: cannot load {machine.project}/conf/app.ini, schema mismatch: {reasons}"
    session = Claude(machine).prompt("Build it.").shell("make build", error, failed=True)
    machine.read(session.shell("make generate").shell("make build", "ok"))
    assert hooks.failed("make build", error.replace("reasonb", "another")) == ""
    assert "make generate" in hooks.failed("make build", error)


def test_a_memory_that_someone_wrote_counts_if_it_quotes_the_error(machine, hooks):
    wanted = machine.save(
        "Install libpq-dev first", "Else pip says: pg_config executable not found."
    )
    machine.save("pg_config lives in /usr/lib", "That executable was not found by the old image.")
    text = hooks.failed("pip install psycopg2", "Error: pg_config executable not found.")
    assert ids_in(text) == [wanted]
