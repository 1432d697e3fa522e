import pytest

from tests.extract.rules.sessions import ROOT, agent, bad, edit, found, ok, person

REFUSED = """\
tests/test_orders.py:12: in <module>
    engine.connect()
E   psycopg.OperationalError: connection to server at "localhost" failed: Connection refused
=========== 1 error in 0.31s ==========="""
WRONG_SUM = "E   AssertionError: assert 3 == 4\n==== 1 failed, 8 passed in 0.2s ===="
PASSED = "==== 9 passed in 0.2s ===="
NO_YAML = "E   ModuleNotFoundError: No module named 'yaml'\n==== 1 error in 0.1s ===="
NO_PACKAGE = (
    f"npm error code ENOENT\nnpm error enoent ENOENT: no such file, open '{ROOT}/package.json'"
)

FIXES = {
    "a service": (
        [bad("pytest", REFUSED), ok("docker compose up -d db"), ok("pytest -q", PASSED)],
        "Run `docker compose up -d db` if `pytest` fails with: psycopg.OperationalError",
    ),
    "a hidden status": (
        [
            ok("pytest 2>&1 | tail -20", NO_YAML),
            ok("pip install pyyaml"),
            ok("pytest 2>&1 | tail -5", PASSED),
        ],
        "Run `pip install pyyaml` if `pytest` fails with: ModuleNotFoundError",
    ),
    "a variable": (
        [bad("pytest", "KeyError: 'API_URL'"), ok("API_URL=http://x pytest", PASSED)],
        "Use `API_URL=http://x pytest` if `pytest`",
    ),
    "an export": (
        [bad("make test", "KeyError: 'API_URL'"), ok("export API_URL=http://x && make test")],
        "Run `export API_URL=http://x` if `make test`",
    ),
    "a flag": (
        [
            bad("npm install", "npm ERR! code ERESOLVE\nnpm ERR! ERESOLVE unable to resolve tree"),
            ok("npm install --legacy-peer-deps"),
        ],
        "Use `npm install --legacy-peer-deps`",
    ),
    "a prefix": (
        [bad("pytest", "bash: pytest: command not found"), ok("uv run pytest", PASSED)],
        "Use `uv run pytest` if `pytest` fails with: pytest: command not found",
    ),
    "a folder": (
        [bad("npm test", NO_PACKAGE), ok("cd web && npm test")],
        "Run `npm test` in `web/`",
    ),
    "another tool": (
        [bad("npm install", 'npm error Unsupported URL Type "workspace:"'), ok("pnpm install")],
        "Use `pnpm install`",
    ),
    "another route to the same thing": (
        [
            bad("gh pr view 24", 'Post "https://git.example/graphql": EOF'),
            ok("gh api repos/shop/pulls/24"),
        ],
        "Use `gh api repos/shop/pulls/24` if `gh pr view` fails with: Post",
    ),
    "a retry of a passing fault": (
        [bad("npm ci", "npm error network read ECONNRESET"), ok("npm ci")],
        "Retry `npm ci` if it fails with",
    ),
    "a task runner": (
        [bad("go test ./...", "dial tcp :5432: connection refused"), ok("make test")],
        "Use `make test`",
    ),
    "a feature": (
        [
            bad("cargo test", "error: target `cli` requires the features: `full`"),
            ok("cargo test --features full"),
        ],
        "Use `cargo test --features full`",
    ),
    "another build of a package": (
        [
            bad("pip install psycopg2", "Error: pg_config executable not found."),
            ok("pip install psycopg2-binary"),
        ],
        "Use `pip install psycopg2-binary`",
    ),
    "a busy port": (
        [
            bad("npm run dev", "Error: listen EADDRINUSE: address already in use :::3000"),
            ok("lsof -ti:3000 | xargs kill -9"),
            ok("npm run dev"),
        ],
        "Run `lsof -ti:3000 | xargs kill -9` if `npm run dev`",
    ),
    "a script": (
        [bad("pytest", REFUSED), ok("./scripts/reset_test_db.sh"), ok("pytest", PASSED)],
        "Run `./scripts/reset_test_db.sh` if `pytest`",
    ),
    "more memory": (
        [
            ok("npm run build | tail", "FATAL ERROR: JavaScript heap out of memory"),
            ok("NODE_OPTIONS=--max-old-space-size=8192 npm run build | tail", "built in 41s"),
        ],
        "Use `NODE_OPTIONS=--max-old-space-size=8192 npm run build`",
    ),
}
NOT_FIXES = {
    "a compiler's complaint about new code": [
        edit("src/a.rs"),
        bad("cargo test", "error[E0425]: cannot find value `x` in this scope"),
        edit("src/a.rs"),
        ok("cargo build"),
        ok("cargo test"),
    ],
    "a forgotten argument": [
        bad("node cli.js", "Error: missing required argument 'file'"),
        ok("node cli.js --input a.csv"),
    ],
    "a linter's own fixes": [
        bad("ruff check .", "a.py:1:8: F401 unused import\nFound 1 error."),
        ok("ruff check . --fix"),
        ok("ruff check ."),
    ],
    "a plain retry": [bad("pytest", REFUSED), ok("ls"), ok("pytest -v", PASSED)],
    "a mistyped program": [bad("pytets", "pytets: command not found"), ok("pytest", PASSED)],
    "a mistyped flag": [
        bad("cargo build --relase", "error: unexpected argument '--relase' found"),
        ok("cargo build --release"),
    ],
    "a mistyped path": [
        bad("pytest tests/cart.py", "ERROR: file or directory not found: tests/cart.py"),
        ok("pytest tests/unit/test_cart.py", PASSED),
    ],
    "a grep": [bad("grep -r foo src", ""), ok("grep -ri foo src", "src/a.py: Foo")],
    "exploring": [bad("cat a.md", "cat: a.md: No such file or directory"), ok("cat docs/a.md")],
    "red and green": [
        edit("src/cart.py"),
        bad("pytest", WRONG_SUM),
        agent("The total is wrong because the tax is added twice."),
        edit("src/cart.py"),
        ok("pytest", PASSED),
    ],
    "a new import": [
        edit("src/load.py"),
        bad("pytest", NO_YAML),
        ok("uv add pyyaml"),
        ok("pytest", PASSED),
    ],
    "an edit to old code": [bad("pytest", WRONG_SUM), edit("src/cart.py"), ok("pytest", PASSED)],
    "a build, for a missing variable": [
        bad("bun test", "error: Missing DATABASE_URL"),
        ok("bun run build"),
        ok("bun test"),
    ],
    "fewer tests": [bad("pytest", REFUSED), ok("pytest tests/unit", PASSED)],
    "a filter that leaves the failing tests out": [
        bad("bun test", "error: Missing DATABASE_URL"),
        ok("bun test --filter '!e2e'"),
    ],
    "other files for Git": [bad("git add a[1]", "zsh: no matches found: a[1]"), ok("git add -A")],
    "a retry of an error that does not pass by itself": [
        bad("git add dist", "The following paths are ignored by one of your .gitignore files:"),
        ok("git add dist"),
    ],
    "deselected tests": [bad("pytest", REFUSED), ok("pytest -k 'not orders'", PASSED)],
    "still failing in a pipe": [
        bad("pytest", REFUSED),
        ok("docker compose up -d"),
        ok("pytest | tail", REFUSED),
    ],
    "a refused call": [
        bad("pytest", REFUSED),
        ok("sudo pytest", "The user doesn't want to proceed", failed=None),
    ],
    "another package of a monorepo": [
        bad("cd api && npm test", "Error: expected 1 to be 2"),
        ok("cd web && npm test"),
    ],
    "another agent's run": [bad("pytest", REFUSED), ok("TZ=UTC pytest", PASSED, subagent="a")],
}


@pytest.mark.parametrize(("session", "title"), FIXES.values(), ids=FIXES)
def test_what_made_a_command_pass_is_a_lesson(session, title):
    (finding,) = found(person("get the checks green"), *session)
    assert finding.kind == "lesson"
    assert finding.title.startswith(title)
    assert (finding.sources[0].at, finding.sources[-1].at) == (1, len(session))
    assert ROOT not in finding.title + finding.body


@pytest.mark.parametrize("session", NOT_FIXES.values(), ids=NOT_FIXES)
def test_a_pass_that_teaches_nothing_is_left(session):
    assert found(person("get the checks green"), *session) == []


def test_the_agents_excuse_is_not_kept_with_the_fix():
    (finding,) = found(
        bad("pytest", REFUSED),
        agent("These fail because they are expected to fail locally."),
        ok("make db-up"),
        ok("pytest", PASSED),
    )
    assert finding.body.endswith("after running `make db-up`.")


def test_two_obstacles_in_a_row_are_two_lessons():
    first, second = found(
        bad("pytest", NO_YAML),
        ok("uv sync"),
        bad("pytest", REFUSED),
        ok("docker compose up -d"),
        ok("pytest", PASSED),
    )
    assert "uv sync" in first.title and "yaml" in first.title
    assert "docker compose" in second.title and "Connection refused" in second.body
