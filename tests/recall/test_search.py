import json
import random

import pytest

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import MemorySaved, ProjectCard
from lorelog.recall.memory_search import find
from tests.support.transcripts import Claude


@pytest.mark.parametrize(
    ("stored", "query"),
    [
        ("Don't squash merges", "don't"),
        ("Run the a/b experiment", "a/b"),
        ("The pre-edit hook", "pre-edit"),
        ("Use crew:run for this", "crew:run"),
        ("Built with C++ 20", "C++"),
        ("The file stays open", '"open'),
        ("Use AND between filters", "AND"),
        ("Use OR between filters", "OR"),
        ("NOT NULL is required", "NOT NULL"),
        ("Never SELECT * here", "*"),
        ("Arrow => functions", "=>"),
        ("Never pass --force here", "--force"),
        ("rm -rf is slow", "-rf"),
        ("project: layout", "project:"),
        ("服务器时钟偏差", "时钟"),
        ("服务器时钟偏差", "差"),
        ("服务器时钟偏差", "时钟偏差"),
        ("重跑gen-itgc后", "itgc"),
        ("重跑gen-itgc后", "重跑gen"),
        ("データベースの接続が切れる", "接続"),
        ("데이터베이스를 재시작", "데이터베이스"),
        ("데이터베이스를 재시작", "데이터베이스가"),
        ("배포 전에 캐시 삭제", "캐시를"),
        ("Миграции базы данных", "миграция"),
        ("Миграции базы данных", '"миграция баз"'),
        ("Миграции базы данных", "мигра*"),
        ("Срок жизни токенов", "токен"),
        ("Журнал ошибок", "ошибка"),
        ("Экран настроек", "настройки"),
        ("Запуск міграції", "міграція"),
        ("Αντίγραφα των βάσεων", "ΒΑΣΗ"),
        ("نسخ الملفات والبيانات", "ملف بيانات"),
        ("الخَادِم بطيء", "خادم"),
        ("पुरानी फाइलों को हटाएं", "फाइल"),
        ("การเชื่อมต่อฐานข้อมูลล้มเหลว", "ฐานข้อมูล"),
        ("ការតភ្ជាប់មូលដ្ឋានទិន្នន័យ", "ទិន្នន័យ"),
        ("服务器时钟偏差", "为什么时钟是这样的"),
        ("Datenbanken nachts sichern", "Datenbank"),
        ("Die Einstellung fehlt", "Einstellungen"),
        ("Eine Tabelle pro Kunde", "Tabellen"),
        ("Tabellen pro Kunde", "Tabelle"),
        ("Las migraciones son lentas", "migración"),
        ("As configurações mudaram", "configuração"),
        ("Le migrazioni sono lente", "migrazione"),
        ("Call getUserById once", "user"),
        ("Call getUserById once", "getuserbyid"),
        ("Call getUserById once", "get_user_by_id"),
        ("Call get_user_by_id once", "getUserById"),
        ("The HTTPServer leaks", "server"),
        ("See src/auth/session.py", "auth/session.py"),
        ("Ticket SB-412 is open", "SB-412"),
        ("Ask Gómez about the café", "gomez cafe"),
        ("Ask Gomez", "Go\u0301mez"),
        ("Die Straße in Łódź", "strasse lodz"),
        ("Deploy with 🚀 only", "🚀"),
        ("Retries are capped", "retry"),
        ("The deployment is slow", "deploy*"),
        ("Authentication expired", "authenticat*"),
        ("The keychain is locked", "key*"),
    ],
)
def test_stored_text_is_found(machine, stored, query):
    machine.save("Something unrelated")
    id = machine.save(stored)
    assert machine.search(query) == [id]


@pytest.mark.parametrize(
    ("query", "found", "match"),
    [
        ("sqlite timeout", "a", "all"),
        ("sqlite AND timeout", "a", "all"),
        ('"busy timeout"', "a", "all"),
        ("“busy timeout”", "a", "all"),
        ('"timeout busy"', "", "all"),
        ("postgres OR wal", "bc", "all"),
        ("timeout postgres OR sqlite", "ac", "all"),
        ("sqlite -wal", "a", "all"),
        ('timeout -"sqlite busy"', "c", "all"),
        ("post*", "c", "all"),
        ("wal postgres", "bc", "any"),
        ("what is the wal for", "b", "any"),
        ('"wal" postgres', "", "all"),
        ("wal postgres -x", "", "all"),
        ("", "", "all"),
    ],
)
def test_the_query_language(machine, query, found, match):
    titles = {"a": "The sqlite busy timeout", "b": "sqlite needs wal", "c": "postgres timeout"}
    ids = {name: machine.save(title) for name, title in titles.items()}
    result = machine("recall", "search", "--", query)
    assert {hit["id"] for hit in result["hits"]} == {ids[name] for name in found}
    assert (result["match"], result["backend"]) == (match, "fts")


def test_no_query_is_a_syntax_error_or_harms_the_index(machine):
    machine.read(Claude(machine).prompt("Remember that the cache is warm."))
    inode = machine.paths.index.stat().st_ino, machine.paths.index.stat().st_mtime_ns
    pieces = [
        *"\"*-():^+{},\\'\0\t",
        "OR",
        "AND",
        "NOT",
        "NEAR(",
        "cache",
        "时",
        "é",
        "\ud83d",
        " ",
        " ",
    ]
    chance = random.Random(8)
    for _ in range(150):
        query = "".join(chance.choices(pieces, k=chance.randint(1, 9)))
        assert isinstance(machine.search(query) + machine.turns(query), list)
    assert (machine.paths.index.stat().st_ino, machine.paths.index.stat().st_mtime_ns) == inode
    assert machine.error("recall", "search", "x" * 20_000)["code"] == "too_large"


def test_a_title_outranks_a_body_and_the_snippet_shows_the_match(machine):
    for number in range(5):
        machine.save(f"Filler {number}")
    in_body = machine.save(
        "A long story", "Filler words. " * 60 + "The lease expires. " + "More. " * 60
    )
    in_title = machine.save("The lease")
    hits = machine("recall", "search", "lease")["hits"]
    assert [hit["id"] for hit in hits] == [in_title, in_body]
    assert "The lease expires" in hits[1]["snippet"]
    assert hits[0].keys() >= {"id", "kind", "title", "snippet", "time", "source_id", "stale"}


def test_filters_paging_and_the_timeline(machine):
    lines = [
        {"kind": kind, "title": f"cache {day}", "time": f"2026-10-0{day}T12:00:00Z"}
        for day, kind in enumerate(("lesson", "attempt", "decision", "lesson"), 1)
    ]
    (machine.home / "m.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    machine("import", "jsonl", machine.home / "m.jsonl")
    assert len(machine.search("cache", "--kind", "attempt", "--kind", "decision")) == 2
    assert machine.titles("--since", "2026/10/2", "--until", "2026-10-04") == ["cache 3", "cache 2"]
    assert machine.search("cache", "--limit", 2, "--offset", 2) == machine.search("cache")[2:]
    assert machine.error("recall", "list", "--since", "01/02/2026")["code"] == "invalid_time"
    (anchor,) = machine.search("cache 2")
    timeline = machine("recall", "timeline", "--anchor", anchor, "--after", 1)["memories"]
    assert [memory["title"] for memory in timeline] == ["cache 1", "cache 2", "cache 3"]


def test_sessions_are_listed_searched_and_shown(machine):
    first = (
        Claude(machine)
        .prompt("Why does login hang?")
        .shell("make", "ECONNRESET")
        .reply("The login pool is full.")
    )
    second = Claude(machine).prompt("Rename the login button")
    machine("claude", "import")
    listed = machine("session", "list")["sessions"]
    assert [(s["id"], s["agent"], s["prompts"]) for s in listed] == [
        (second.session, "claude", 1),
        (first.session, "claude", 1),
    ]
    assert len(machine("session", "search", "login")["hits"]) == 2
    assert len(machine.turns("login")) == 3
    assert machine.turns("econnreset")[0]["session"] == first.session
    assert machine.turns("login", cwd=machine.folder("elsewhere")) == []
    turns = machine("session", "show", first.session[:8])["turns"]
    assert [turn["role"] for turn in turns] == ["user", "tool", "assistant"]


def test_the_quotes_and_dashes_in_a_sentence_do_not_hide_its_answer(machine):
    id = machine.save("The gallery crashes when its list of images is undefined")
    machine.save("The gallery crashes in safari")
    query = 'gallery crashes: cannot read "map" of undefined -safari'
    result = machine("recall", "search", "--", query)
    assert ([hit["id"] for hit in result["hits"]], result["match"]) == ([id], "any")


def test_a_name_is_found_with_or_without_its_number(machine):
    id = machine.save("Menus flicker under GTK3")
    assert machine.search("gtk") == machine.search("flickering gtk4") == [id]
    assert machine.search("gtk4") == []


@pytest.mark.parametrize(
    "query", ["databse", "dtaabase", "authentcation", "authenticatoin", "kuberntes portt"]
)
def test_fuzzy_forgives_a_slip(machine, hooks, query):
    id = machine.save("Kubernetes authentication needs the database port")
    machine.save("Datadog authors the kernel dashboards")
    assert machine.search(query) == []
    machine.search_with(backend="fuzzy")
    result = machine("recall", "search", query)
    assert ([hit["id"] for hit in result["hits"]], result["backend"]) == ([id], "fuzzy")
    assert machine.search("zeppelin") == machine.search(f'"{query}"') == []
    assert id in hooks.prompt("kuberntes databse")


def test_the_start_of_an_id_is_judged_among_all_memories_of_the_project(machine):
    def saved(project, name):
        card = ProjectCard(project, project)
        return Draft(MemorySaved(id=f"mem_{name}", project=card, kind="lesson", title=name))

    others = [saved("prj_other", f"abb{number:05}") for number in range(60)]
    with machine.store() as store:
        store.append([saved("prj_own", "aaa00000"), *others, saved("prj_own", "abc00000")])
        assert find(store.index, "mem_ab", ("prj_own",)).id == "mem_abc00000"
        with pytest.raises(LorelogError, match="several IDs"):
            find(store.index, "mem_a", ("prj_own",))
