"""What a search gives, and what is never in it."""

import json
import os
import random
import re
from itertools import groupby

import pytest

from tests.support.machine import eventually
from tests.support.mcp import McpClient
from tests.support.models import real_model
from tests.support.parts import require
from tests.support.python_docs import MISSING, SOURCES

PAGE = "# Café\n\nIntro – “quoted”.\n\n## Keys\n\nRotate the naïve signing key.\nThen restart.\n"
FILLER = "Words that only fill up a line of this long page.\n" * 9 + "\n"


def test_on_a_real_corpus_every_hit_is_those_lines_of_its_file(machine):
    require(SOURCES.is_dir(), MISSING)
    machine("knowledge", "add", "python", "--path", SOURCES, "--wait")
    dice, checked = random.Random(1), 0
    words = re.findall("[a-z]{5,}", (SOURCES / "glossary.rst.txt").read_text("utf-8"))
    for query in ["password token secret", *(" ".join(dice.sample(words, 2)) for _ in range(12))]:
        budget = dice.choice([400, 99_999])
        for hit in machine("knowledge", "search", query, "--limit", 60, "--tokens", budget)["hits"]:
            lines = (SOURCES / hit["path"]).read_text("utf-8").split("\n")
            pattern = ".*".join(map(re.escape, re.split(r"\[REDACTED:[\w-]+\]", hit["text"])))
            assert re.fullmatch(pattern, "\n".join(lines[hit["start_line"] - 1 : hit["end_line"]]))
            checked += 1
    assert checked > 100


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_encoding_gives_the_same_text_and_lines(docs, line_end):
    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "cp1252"]
    for encoding in encodings:
        docs.write(f"{encoding}.md", PAGE.replace("\n", line_end).encode(encoding))
    docs.add()
    found = [(h["start_line"], h["end_line"], h["heading"], h["text"]) for h in docs.hits("naive")]
    assert found == [(5, 8, "Café > Keys", PAGE[PAGE.index("## Keys") : -1])] * len(encodings)


def test_names_are_utf8_in_any_locale(machine, docs):
    docs.write("café/.gitignore", "é.md")
    for path in ("café/é.md", "café/ü.md"):
        docs.write(path, "The walrus")
    machine.environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert machine.start("knowledge", "add", "docs", "--path", docs.root, "--wait").wait() == 0
    assert docs.paths("walrus") == ["café/ü.md"]


def test_hits_that_touch_merge_and_a_reply_keeps_to_its_budget(docs):
    text = f"{FILLER}The pager rota.\n\n{FILLER}" * 8
    docs.write("long.md", text)
    docs.write("wide.txt", "pager " * 5_000)
    docs.add()
    (whole,) = (
        hit
        for hit in docs.hits("pager", "--tokens", 99_999, "--limit", 50)
        if hit["path"] == "long.md"
    )
    assert whole["text"].count("pager rota") == 8
    hits = docs.hits("pager", "--tokens", 300, "--limit", 50)
    assert [(hit["truncated"], "pager" in hit["text"]) for hit in hits] == [
        (True, True),
        (False, True),
    ]
    assert sum(len(hit["text"]) for hit in hits) <= 300 * 3


def test_only_a_line_beyond_the_budget_is_cut_and_it_keeps_its_match(docs):
    docs.write("fits.md", fits := "The walrus " + "rests " * 100 + "here.")
    docs.write("other.md", f"{FILLER * 2}A walrus.")
    docs.write("wide.md", wide := "né " * 5_000 + "quokka" + " né" * 5_000)
    docs.add()
    hits = docs.hits("walrus rests", "--tokens", 300)
    assert [(hit["text"], hit["truncated"]) for hit in hits] == [(fits, False)]
    (hit,) = docs.hits("quokka", "--tokens", 100)
    assert (hit["truncated"], "quokka" in hit["text"], hit["text"] in wide) == (True, True, True)


def test_hits_keep_to_the_budget_as_an_agent_gets_them(docs):
    headings = "".join(f"{'#' * level} {'Long title ' * 11}\n" for level in range(1, 7))
    for number in range(6):
        docs.write(f"{number}.md", headings + '\t"pager"\t"\\é"\n' * 40)
    docs.add()
    for tokens in (100, 250, 1_000):
        hits = docs.hits("pager", "--tokens", tokens)
        assert "pager" in hits[0]["text"]
        assert len(json.dumps(hits, ensure_ascii=False, separators=",:").encode()) <= 3 * tokens


def test_hits_are_grouped_by_base_and_another_projects_base_is_not_searched(machine, docs):
    for base in (docs, docs.another("manual")):
        for number in range(3):
            base.write(f"{number}.md", "The pager rota." + " Filler." * number)
        base.add()
    assert sorted(name for name, _ in groupby(hit["base"] for hit in docs.hits("pager"))) == [
        "docs",
        "manual",
    ]
    assert {hit["base"] for hit in docs.hits("pager", "--base", "MANUAL")} == {"manual"}
    assert machine("knowledge", "search", "pager", cwd=machine.folder("other"))["hits"] == []
    machine("knowledge", "add", "shared", "--path", docs.root, "--global")
    found = machine("knowledge", "search", "pager", cwd=machine.folder("other"))
    assert {hit["base"] for hit in found["hits"]} == {"shared"}


def test_what_is_not_to_be_read_is_skipped_and_counted(machine, docs):
    (machine.folder("shop/.git").parent / ".gitignore").write_text("*.log\n/docs/built/\n")
    outside = machine.folder("private")
    (outside / "diary.md").write_text("marker")
    wanted = ["guide.md", "sub/keep.log", "sub/notes.md"]
    for path in (
        *wanted,
        "a.log",
        "built/a.md",
        "sub/draft.md",
        "old/a.md",
        "a.csv",
        ".env",
        "a/.env.local",
        "id_rsa",
        "sub/.git/config",
    ):
        docs.write(path, "marker")
    docs.write("sub/.gitignore", "draft.md\r\n!keep.log\r\n")
    docs.write("large.md", "marker " * 1_000)
    docs.write("image.md", b"\x89PNG\r\n\x1a\n\0\0marker")
    docs.write("unnamed.md", "-----BEGIN OPENSSH PRIVATE KEY-----\nmarker")
    (docs.root / "folder-link").symlink_to(outside)
    (docs.root / "link.md").symlink_to(outside / "diary.md")
    (docs.root / "env-link.md").symlink_to(".env")
    os.mkfifo(docs.root / "pipe.md")
    added = docs.add(
        "--include", "*.md", "--include", "*.log", "--exclude", "old/", "--max-file-bytes", 5_000
    )
    assert docs.paths("marker") == wanted
    assert added["skipped"] == {
        "ignored": 3,
        "excluded": 1,
        "not_included": 2,
        "secret": 4,
        "too_large": 1,
        "binary": 1,
        "link_outside": 2,
        "link_within": 1,
        "not_a_file": 1,
    }


def test_secrets_are_masked_without_moving_a_line_even_by_a_later_pattern(machine, docs):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEAq7zanzibarX1b2c3d4e5f6g7h8\n" * 3
    docs.write(
        "a.md", f"Keys:\n{key}-----END RSA PRIVATE KEY-----\n# Later\nThe door takes ACME-quokka."
    )
    docs.add()
    machine.configure(redaction={"patterns": [r"ACME-\w+"]})
    assert [(h["end_line"], h["text"]) for h in docs.hits("door")] == [
        (8, "# Later\nThe door takes [REDACTED:custom].")
    ]
    docs.refresh()
    assert machine.files_holding("zanzibar") == machine.files_holding("quokka") == []


def test_the_home_folder_and_what_holds_it_are_refused(machine):
    (link := machine.project / "link").symlink_to(machine.home)
    for root in ("/", "~", machine.home.parent, link, machine.folder(".ssh")):
        assert machine.error("knowledge", "add", "x", "--path", root)["code"] == "invalid_root"


def test_an_agent_that_works_in_the_home_folder_can_add_nothing_of_it(machine):
    machine.project = machine.home
    with McpClient(machine) as agent:
        refusal = agent.call("knowledge_manage", action="add", name="all", path="shop")
    assert refusal["error"]["code"] == "not_allowed"


def test_an_agent_manages_bases_within_the_project_or_where_the_settings_allow(machine, docs):
    docs.write("a.md", PAGE)
    (manuals := machine.folder("manuals/redis") / "a.md").write_text("Redis manual")
    (machine.project / "link").symlink_to(manuals.parent)
    with McpClient(machine) as agent:

        def manage(action, **arguments):
            return agent.call("knowledge_manage", action=action, **arguments)

        assert manage("add", name="docs", path="docs")["bases"][0]["state"] == "ready"
        for path in ("link", "../manuals/redis"):
            assert manage("add", name="redis", path=path)["error"]["code"] == "not_allowed"
        machine.configure(knowledge={"agent_roots": ["~/manuals"]})
        manage("add", name="redis", path="link")
        manage("rename", name="docs", new_name="guides")
        (hit,) = agent.call("knowledge_search", query="signing key")["hits"]
        assert (hit["base"], hit["path"], hit["start_line"]) == ("guides", "a.md", 5)
        manage("remove", name="guides")
        assert [base["name"] for base in manage("list")["bases"]] == ["redis"]
    assert (machine.files_holding("signing key"), (docs.root / "a.md").exists()) == ([], True)


def test_words_answer_at_once_and_the_service_adds_meaning(machine, docs):
    docs.write(
        "a.md", "# Billing\n\nCustomers get their money back within ten days of returning goods."
    )
    docs.write("b.md", "# Deploys\n\nThe cluster is upgraded on Tuesdays.")
    docs.add()
    machine.search_with(model_dir=real_model())
    before = machine("knowledge", "search", "cluster")
    assert (len(before["hits"]), before["bases"][0]["fallback"]["code"]) == (1, "vectors_building")
    machine("knowledge", "refresh")
    assert eventually(lambda: docs.paths("refund policy"), 60) == ["a.md"]
    machine.stop()
    (docs.root / "a.md").rename(docs.root / "c.md")
    assert machine("knowledge", "refresh")["bases"][0]["vectors"] == 2
    assert docs.paths("refund policy") == ["c.md"]
    machine("rebuild", "--vectors")
    assert machine("status")["knowledge"][0]["vectors"] == 0
    machine("sweep")
    assert machine("status")["knowledge"][0]["vectors"] == 2
