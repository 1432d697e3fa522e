import random
from contextlib import closing

import pytest

from ledger import blocks, rows
from ledger.backup import back_up
from ledger.blocks import zstd
from ledger.database import Database
from ledger.errors import LorelogError
from ledger.event import Draft, event_id, source_key
from ledger.files import FileLock
from ledger.kinds import Paused, Reply
from ledger.schema import FORMAT, SCHEMA
from ledger.signing import LedgerKey
from ledger.store import FIRST_LINK, Head, Ledger, next_link
from ledger.verify import verify
from tests.ledger.test_verify import tamper


def reply(number, size=2_000):
    text = f"reply-{number}-end " + random.Random(number).randbytes(size // 2).hex()
    body = Reply(agent="claude", session="s", record=str(number), project="p", cwd="/", text=text)
    return Draft(body, source=source_key("claude", str(number)))


def opened(folder, name="ledger.db"):
    return closing(Ledger(folder / name, FileLock(folder / "lock"), folder / "key"))


@pytest.fixture
def ledger(tmp_path):
    with opened(tmp_path) as ledger:
        yield ledger


def text_in_blocks(ledger):
    stored = ledger.database.execute("SELECT records FROM blocks")
    return b"".join(zstd.decompress(block) for (block,) in stored)


def signed_alone(ledger, position):
    """An event with a signature of its own, as every event of format 1 has."""
    for event in blocks.read(ledger.database, [position]).values():
        key = LedgerKey.load_or_create(ledger.database.path.with_name("key"))
        return key.with_signature(event)
    return ledger.as_signed(position)


def count_blocks(ledger):
    return ledger.database.value("SELECT count(*) FROM blocks")


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_commits_and_erasures_reads_back_and_verifies(ledger, seed):
    chance, events, heads, erased = random.Random(seed), [], [], set()
    for _ in range(30):
        numbers = range(len(events), len(events) + chance.choice([1, 2, 40]))
        sizes = [chance.choice([0, 2_000, 2_000, 9_000]) for _ in numbers]
        drafts = [
            reply(*each) if each[1] else Draft(Paused())
            for each in zip(numbers, sizes, strict=True)
        ]
        events += ledger.append(drafts)
        heads.append(ledger.head())
        if chance.random() < 0.3:
            erased.add((doomed := chance.choice(events)).id)
            events += ledger.erase([doomed.id])
            erased -= {doomed.id} if doomed.header.kind == "ledger.erased" else set()
    assert count_blocks(ledger) > 2 and erased
    assert verify(ledger.database).problems == []
    assert all(map(ledger.has, heads))
    assert ledger.erased_among([event.id for event in events]) == erased
    stored = text_in_blocks(ledger)
    for event, found in zip(events, ledger.read(), strict=True):
        assert (found.position, found.id, found.header) == (event.position, event.id, event.header)
        assert found.body == (None if event.id in erased else event.body)
        if isinstance(event.body, Reply):
            assert (event.body.text[:30].encode() in stored) == (event.id not in erased)


def test_a_capture_is_found_by_each_of_its_keys_and_stored_once(ledger):
    event = ledger.append([reply(number) for number in range(3)])[1]
    assert ledger.with_ids([event.id]) == ledger.with_sources([event.header.source]) == [event]
    for length in (6, 16, 17, 64):
        assert ledger.starting_with(event.id.hex()[:length], 2) == [event]
    assert ledger.starting_with(event.id.hex()[:16] + "f" * 48, 2) == []
    assert ledger.starting_with(event.id.hex()[:16] + "0" * 48, 2) == []
    assert event_id(signed_alone(ledger, event.position).header) == event.id
    assert [each.body.record for each in ledger.append([reply(1), reply(3)])] == ["3"]


def test_captures_that_come_one_by_one_share_blocks(ledger):
    for number in range(150):
        ledger.append([reply(number)])
    assert count_blocks(ledger) == 2


def test_a_huge_capture_has_a_row_of_its_own(ledger):
    events = ledger.append([reply(0), reply(1, 3 << 20), reply(2)])
    assert [*ledger.read()] == events and b"reply-1-end" not in text_in_blocks(ledger)


@pytest.mark.parametrize(
    "damage",
    [
        "substr(records, 1, 900) || x'ff' || substr(records, 902)",
        "substr(records, 1, 900)",
        "'text'",
        f"x'{zstd.compress(bytes(1 << 28)).hex()}'",
    ],
    ids=["a byte", "cut", "text", "a bomb"],
)
def test_a_damaged_block_is_reported_and_spares_the_other_events(ledger, damage):
    ledger.append([Draft(Paused()), *(reply(number, 3_000) for number in range(100))])
    last = ledger.database.value("SELECT max(first) FROM blocks")
    tamper(ledger.database.path, f"UPDATE blocks SET records = {damage} WHERE first = {last}")
    ledger.append([reply(100)])
    assert [event.position for event in ledger.read()] == [*range(1, last), 102]
    problems = verify(ledger.database).problems
    assert [problem.position for problem in problems] == [*range(last, 102)]
    assert "block" in problems[0].problem


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("id = zeroblob(8)", "does not match the header"),
        ("source = zeroblob(8)", "does not match the header"),
        ("link = zeroblob(8)", "link"),
        ("link = zeroblob(5)", "link"),
        ("body = NULL", "whether the body is erased"),
    ],
)
def test_a_changed_row_of_a_capture_is_reported(ledger, change, words):
    ledger.append([*map(reply, range(4))])
    tamper(ledger.database.path, f"UPDATE events SET {change} WHERE position = 2")
    (problem,) = verify(ledger.database).problems
    assert problem.position == 2 and words in problem.problem


def test_a_capture_is_read_from_its_block_though_its_row_says_compressed(ledger):
    events = ledger.append([*map(reply, range(3))])
    tamper(ledger.database.path, "UPDATE events SET compressed = 1 WHERE position = 2")
    assert verify(ledger.database).problems == []
    assert [*ledger.read()] == events


def signed_captures(ledger):
    sql = "SELECT position FROM events WHERE header = x'' AND signature != x''"
    return [position for (position,) in ledger.database.execute(sql)]


def test_the_captures_of_a_commit_share_one_signature(ledger):
    ledger.append([reply(0), Draft(Paused()), reply(1), Draft(Paused())])
    ledger.append([reply(2), reply(3), reply(0)])
    assert signed_captures(ledger) == [3, 6]
    assert verify(ledger.database).problems == []


@pytest.mark.parametrize(
    "change", ["signature = zeroblob(64)", "signature = x''", "link = substr(link, 1, 8)"]
)
def test_captures_without_their_signature_are_reported(ledger, change):
    ledger.append([*map(reply, range(3))])
    tamper(ledger.database.path, f"UPDATE events SET {change} WHERE position = 3")
    (problem,) = verify(ledger.database).problems
    assert problem.position == 1 and "captures from here to 3" in problem.problem


def test_a_rewritten_capture_is_reported_though_every_hash_and_link_was_made_again(ledger):
    ledger.append([*map(reply, range(3))])
    signature = ledger.database.value("SELECT signature FROM events WHERE position = 3")
    with opened(ledger.database.path.parent, "rewritten.db") as rewritten:
        rewritten.append([reply(0), reply(1, 20), reply(2)])
        change = f"UPDATE events SET signature = x'{signature.hex()}' WHERE position = 3"
        tamper(rewritten.database.path, change)
        assert [problem.position for problem in verify(rewritten.database).problems] == [1]


def test_a_later_commit_does_not_vouch_for_an_unsigned_capture_before_it(ledger):
    ledger.append([reply(0)])
    tamper(ledger.database.path, "UPDATE events SET signature = x'' WHERE position = 1")
    ledger.append([reply(1)])
    assert [problem.position for problem in verify(ledger.database).problems] == [1]


def test_captures_still_verify_after_the_key_was_replaced(ledger, tmp_path):
    ledger.append([reply(0)])
    (tmp_path / "key").unlink()
    ledger.append([reply(1)])
    assert len({event.header.author for event in ledger.read()}) == 2
    assert verify(ledger.database).problems == []


def test_a_ledger_that_was_cut_within_a_commit_has_its_own_head_and_no_other(ledger):
    ledger.append([*map(reply, range(3))])
    lost = ledger.head()
    tamper(ledger.database.path, "DELETE FROM events WHERE position = 3")
    assert ledger.has(ledger.head()) and ledger.has(Head())
    assert not ledger.has(lost) and not ledger.has(Head(2, lost.link))


@pytest.mark.parametrize("huge", range(3))
def test_a_commit_with_a_huge_capture_verifies_after_an_erasure_and_in_a_backup(
    ledger, tmp_path, huge
):
    drafts = [reply(number, 1 << 20 if number == huge else 2_000) for number in range(3)]
    events = ledger.append([*drafts[:2], Draft(Paused()), drafts[2]])
    head = ledger.head()
    assert verify(ledger.database).problems == []
    ledger.erase([events[0].id, events[-1].id])
    ledger.database.purge()
    back_up(ledger.database, tmp_path / "backup.db")
    with opened(tmp_path, "backup.db") as restored:
        restored.append([reply(3), reply(4)])
        verified = verify(restored.database)
        assert (verified.problems, verified.erased) == ([], 2) and restored.has(head)


def test_a_rule_without_its_header_is_an_error_and_is_not_skipped(ledger):
    ledger.append([reply(0), Draft(Paused())])
    tamper(ledger.database.path, "UPDATE events SET header = x'' WHERE position = 2")
    with pytest.raises(LorelogError, match="position 2"):
        [*ledger.read()]


def in_format_1(ledger, path):
    """Write the ledger's events as format 1 has them, and return every position's head."""
    heads = [Head(0, FIRST_LINK)]
    with closing(Database(path)) as old:
        old.create(f"{SCHEMA}; DROP TABLE blocks", 1)
        for event in ledger.read():
            heads.append(Head(event.position, next_link(heads[-1].link, event.id)))
            row = rows.whole(event.id, event.header, signed_alone(ledger, event.position))
            sql = f"INSERT INTO events (link, {rows.COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            old.execute(sql, (heads[-1].link, *row))
    return heads


def test_format_1_is_migrated_whole_and_shrinks(ledger, tmp_path):
    events = ledger.append([*map(reply, range(200)), Draft(Paused())])
    ledger.erase([events[7].id])
    ledger.append([reply(200)])
    heads = in_format_1(ledger, old := tmp_path / "old.db")
    before = old.stat().st_size
    with opened(tmp_path, old.name) as migrated:
        assert migrated.database.version == FORMAT and count_blocks(migrated) > 1
        assert [*migrated.read()] == [*ledger.read()]
        assert all(map(migrated.has, heads)) and migrated.head() == heads[-1]
        assert len(migrated.append([reply(7), reply(8), reply(201)])) == 1
        assert verify(migrated.database).problems == []
    assert old.stat().st_size < before


@pytest.mark.parametrize(
    "change",
    ["body = x'00'", "body = NULL", "header = x'c1'", "signature = 'a'", "link = zeroblob(32)"],
)
def test_the_migration_hides_no_damage(ledger, tmp_path, change):
    ledger.append([*map(reply, range(5))])
    in_format_1(ledger, old := tmp_path / "old.db")
    tamper(old, f"UPDATE events SET {change} WHERE position = 3")
    with closing(Database(old)) as file:
        before = verify(file).problems[0]
    with opened(tmp_path, old.name) as migrated:
        assert verify(migrated.database).problems[0] == before


@pytest.mark.parametrize("length", [0, 1])
def test_a_migrated_capture_whose_link_was_cut_is_reported(ledger, tmp_path, length):
    ledger.append([*map(reply, range(5))])
    in_format_1(ledger, old := tmp_path / "old.db")
    with opened(tmp_path, old.name) as migrated:
        tamper(old, f"UPDATE events SET link = substr(link, 1, {length}) WHERE position = 3")
        (problem,) = verify(migrated.database).problems
    assert problem.position == 3 and "link" in problem.problem
