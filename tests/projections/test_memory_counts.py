import random
from collections import Counter

from lorelog.text.times import DAY
from projections import memory_counts, memory_queries
from projections.memory_queries import EVERY_STATE, MemoryFilter


def test_running_counts_and_the_latest_equal_a_full_reading(machine):
    chance, ids = random.Random(7), []
    for number in range(60):
        action = chance.choice(["save"] * 4 + ["retract", "restore", "edit", "erase"])
        if action == "save" or not ids:
            kind, folder = chance.choice(["lesson", "todo"]), machine.folder(chance.choice("abc"))
            ids.append(machine.save(f"Fact {number}", kind=kind, cwd=folder))
        elif action == "erase":
            machine("erase", ids.pop(chance.randrange(len(ids))), "--yes")
        else:
            machine.cli(
                "recall", action, chance.choice(ids), *["--title", "New"] * (action == "edit")
            )
    with machine.store() as store:
        every = memory_queries.newest(store.index, MemoryFilter(states=EVERY_STATE), -1)
        assert len({memory.state for memory in every}) == 3
        for state in EVERY_STATE:
            matching = [memory for memory in every if memory.state == state]
            assert memory_counts.by_kind(store.index, None, [state]) == Counter(
                m.kind for m in matching
            )
            assert (
                memory_queries.latest(store.index, MemoryFilter(states=(state,)), 5, 1)
                == matching[1:6]
            )
        places = {(project, scope): n for project, scope, n in memory_counts.by_place(store.index)}
        assert places == Counter((m.project, m.scope) for m in every if m.state == "current")
        by_day = {(day, kind): count for day, kind, count in memory_counts.by_day(store.index, 0)}
        firsts = [memory for memory in every if memory.id in ids]
        assert by_day == Counter((memory.at // DAY, memory.kind) for memory in firsts)
    machine.assert_sound()
