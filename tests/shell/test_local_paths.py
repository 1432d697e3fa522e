import pytest

from lorelog.shell.local_paths import project_files, without_local_paths
from tests.extract.rules.sessions import ROOT, found, ok, person

IN_WEB = ok("ls", cwd=f"{ROOT}/web", subdirectory="web")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"open '{ROOT}/src/a.py'", "open 'src/a.py'"),
        (f"cd {ROOT} && make", "cd . && make"),
        (f"at file://{ROOT}/web/a.js:3", "at web/a.js:3"),
        (f"gcc -I{ROOT}/include", "gcc -Iinclude"),
        (f"{ROOT}-old/a.py", "…/a.py"),
        ("/Users/dev/clients/other/a.py", "…/a.py"),
        ("PATH=/usr/bin:/home/dev/.cargo/bin", "PATH=/usr/bin:~/.cargo/bin"),
        (r"C:\Users\dev\work\a.py", "…/a.py"),
        ("/home/dev/.claude/projects/-home-dev-shop/a.md", "~/.claude/projects/…/a.md"),
        ("/root/notes/a.txt", "…/a.txt"),
        ("/tmp/pytest-of-dev/pytest-3/a.db", "$TMPDIR/a.db"),
        ("/private/var/folders/x1/abc/T/a.sock", "$TMPDIR/a.sock"),
    ],
)
def test_local_folders_do_not_survive(text, expected):
    assert without_local_paths(text, IN_WEB) == expected


@pytest.mark.parametrize(
    "text",
    [
        "/etc/hosts",
        "https://shop.test/home/cart",
        "GET /home/feed",
        "/users/42",
        "src/tmp/a",
        "/rooted",
    ],
)
def test_urls_and_system_paths_survive(text):
    assert without_local_paths(text, IN_WEB) == text


def test_a_home_and_a_project_may_have_spaces_and_accents():
    capture = ok("ls", cwd="/Users/Zoë Q/my app")
    text = "/Users/Zoë Q/my app/a.py and /Users/Zoë Q/.npmrc"
    assert without_local_paths(text, capture) == "a.py and ~/.npmrc"


def test_a_path_that_a_person_typed_stays_usable():
    (finding,) = found(person("remember that the dumps are in /home/dev/data/dumps"))
    assert finding.title == "The dumps are in ~/data/dumps"


def test_only_files_of_the_project_are_listed():
    paths = [f"{ROOT}/a.py", "b.ts", "../c.md", "/tmp/d.py", "../../e", "~/f"]
    assert project_files(paths, IN_WEB) == ["a.py", "web/b.ts", "c.md"]
