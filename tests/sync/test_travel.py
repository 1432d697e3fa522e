"""What goes between devices, and what never does."""

import json
from contextlib import closing

import msgspec

from identity.encryption import unseal
from identity.entries import AddEvent, decode_entry
from ledger.event import decode_header
from lorelog.memory.rating import rate
from lorelog.memory.wiki_topics import Topics
from lorelog.recall.memory_search import find
from relay.wire import Append
from tests.support.devices import settle
from tests.support.hooks import Hooks, ids_in
from tests.support.transcripts import Claude, fix_the_tests


def test_memories_corrections_retractions_and_marks_travel(laptop, desktop):
    old, noise = laptop.save("Use npm"), laptop.save("Noise")
    assert (laptop.pool()["state"], laptop.pool()["waiting"]) == ("waiting", 2)
    settle(laptop, desktop)
    new = desktop("recall", "edit", old, "--title", "Use pnpm")["id"]
    desktop("recall", "pin", new)
    laptop("recall", "retract", noise)
    settle(desktop, laptop)
    assert laptop.titles("--pinned") == desktop.titles() == ["Use pnpm"]
    assert laptop.view() == desktop.view()
    assert len(desktop("project", "list")["projects"]) == 1
    assert laptop.names() == desktop.names() == ["laptop", "desktop"]
    desktop.assert_sound()


def test_two_offline_corrections_both_stay(laptop, desktop):
    id = laptop.save("Use npm")
    settle(laptop, desktop)
    pnpm = laptop("recall", "edit", id, "--title", "Use pnpm")["id"]
    yarn = desktop("recall", "edit", id, "--title", "Use yarn")["id"]
    settle(laptop, desktop)
    assert sorted(laptop.titles()) == sorted(desktop.titles()) == ["Use pnpm", "Use yarn"]
    assert set(laptop("recall", "get", id)["superseded_by"]) == {pnpm, yarn}
    with closing(Hooks(laptop)) as hooks:
        digest = hooks.prompt("use pnpm")
    assert ids_in(digest) == [yarn, pnpm]
    assert f"conflicts with {pnpm}) Use yarn" in digest
    assert f"conflicts with {yarn}) Use pnpm" in digest


def test_captures_imports_paths_and_local_projects_are_in_no_request_even_decrypted(house, laptop):
    client = laptop.folder("client")
    laptop.read(fix_the_tests(Claude(laptop)).shell("cat notes", "MARKER_CAPTURE"))
    laptop("import", "jsonl", laptop.new_file('{"kind": "lesson", "title": "MARKER_IMPORT"}'))
    earlier = laptop.save("MARKER_BEFORE_THE_RULE", cwd=client)
    with laptop.store() as store:
        Topics(store).file(find(store.index, earlier), "MARKER_TOPIC")
        rate(store, find(store.index, earlier), "useful")
    laptop("project", "set", "local", "--path", client)
    laptop("recall", "retract", earlier, "--reason", "MARKER_REASON")
    laptop.save("MARKER_LOCAL", cwd=client)
    laptop.save("MARKER_SHARED")
    assert laptop.sync()["state"] == "synced"

    bodies = [
        body for method, path, body in house.proxy.sent if method == "POST" and "entries" in path
    ]
    sent = [
        signed for body in bodies for signed in msgspec.msgpack.decode(body, type=Append).entries
    ]
    with laptop.link() as link:
        events = [
            unseal(
                link.replica.roster, link.replica.keys[1], entry.signer, entry.op, signed.payload
            )
            for signed in sent
            if isinstance((entry := decode_entry(signed.entry)).op, AddEvent)
        ]
    plain = b"".join(event.header + event.body for event in events)
    assert plain.count(b"MARKER_") == plain.count(b"MARKER_SHARED") == 1
    assert str(laptop.home).encode() not in plain
    assert {decode_header(event.header).kind for event in events} == {
        "memory.saved",
        "device.named",
    }
    on_the_wire = b"".join(body for _, _, body in house.proxy.sent) + house.relay_bytes()
    assert not any(
        word in on_the_wire for word in (b"MARKER", b"redis", b"laptop", b"memory.saved")
    )


def test_what_was_held_goes_once_its_project_is_normal_again(laptop, desktop):
    laptop.save("Held for now")
    laptop("project", "set", "local")
    settle(laptop, desktop)
    assert (desktop.titles(), laptop("sync", "status")["memories"]["local"]) == ([], 1)
    laptop("project", "set", "normal")
    settle(laptop, desktop)
    assert desktop.titles() == ["Held for now"]


def test_a_retraction_follows_its_memory_out_of_a_local_project_without_its_reason(laptop, desktop):
    id = laptop.save("Already shared")
    settle(laptop, desktop)
    laptop("project", "set", "local")
    laptop("recall", "retract", id, "--reason", "MARKER_REASON")
    settle(laptop, desktop)
    assert desktop.titles() == desktop.files_holding("MARKER_REASON") == []
    laptop("recall", "restore", id)
    settle(laptop, desktop)
    assert desktop.titles() == laptop.titles() == ["Already shared"]


def test_rules_for_projects_and_remotes_apply_on_a_new_device_before_its_first_import(
    house, laptop
):
    laptop("project", "set", "off")
    laptop("project", "set", "off", "--remote", "example.com/clients/*")
    desktop = house.pair("desktop")
    Claude(desktop).prompt("The flamingo plan")
    Claude(desktop, desktop.repository("x", "https://example.com/clients/x")).prompt("A flamingo")
    Claude(desktop, desktop.folder("mine")).prompt("My own work")
    assert desktop("claude", "import")["inserted"] == 1
    assert desktop.files_holding("flamingo") == []


def test_imported_memories_travel_once_published_and_are_one_memory(laptop, desktop):
    laptop(
        "import",
        "jsonl",
        laptop.new_file(json.dumps({"kind": "lesson", "title": "zanzibar", "pinned": True})),
    )
    settle(laptop, desktop)
    assert desktop.titles() == []
    assert (
        laptop.error("pool", "publish", "--pool", "personal", "--all")["code"]
        == "confirmation_required"
    )
    assert laptop("pool", "publish", "--pool", "personal", "--all", "--yes")["published"] == 1
    settle(laptop, desktop)
    assert laptop.view() == desktop.view()
    (id,) = laptop.search("zanzibar", "--pinned")
    laptop.assert_sound()
    desktop("erase", id, "--yes")
    settle(desktop, laptop)
    assert laptop.files_holding("zanzibar") == []


def test_a_device_that_was_offline_across_two_rotations_sends_under_the_newest_key(
    house, laptop, desktop
):
    desktop.save("Written offline")
    house.pair("tablet")
    laptop("device", "remove", "tablet", "--yes")
    settle(desktop, laptop)
    assert laptop.titles() == ["Written offline"]


def test_writers_take_turns(house, laptop, desktop):
    laptop.save("From the laptop")
    desktop.save("From the desktop")
    house.proxy.before_append = lambda: desktop.start("sync", "now").communicate()
    laptop.sync()
    assert len(laptop.titles()) == 2
    assert laptop.pool()["head"] == desktop.sync()["head"]


def test_more_than_a_batch_and_a_page_arrives_whole(house, laptop):
    lines = (
        json.dumps({"kind": "lesson", "title": f"Lesson {n}", "body": "x" * (n % 50) ** 3})
        for n in range(300)
    )
    laptop("import", "jsonl", laptop.new_file("\n".join(lines)))
    laptop("pool", "publish", "--pool", "personal", "--all", "--yes")
    desktop = house.pair("desktop")
    assert len(desktop.view()) == 300
    assert desktop.view() == laptop.view()
    house.proxy.sent.clear()
    desktop.sync()
    assert [path.partition("?")[0].rpartition("/")[2] for _, path, _ in house.proxy.sent] == [
        "hello",
        "entries",
    ]


def test_a_rule_that_arrives_in_the_middle_of_a_round_holds_back_what_waits(house, laptop, desktop):
    laptop.save("Use WAL")
    settle(laptop, desktop)
    desktop.save("The word is zanzibar")
    laptop("project", "set", "local")
    house.proxy.before_append = lambda: laptop.start("sync", "now").communicate()
    desktop.sync()
    assert house.proxy.before_append is None
    settle(laptop, desktop)
    assert laptop.files_holding("zanzibar") == []
