"""The replay, on a made-up project of two sessions."""

import json
import threading

import pytest

from tests.evaluation.replay.__main__ import main
from tests.evaluation.replay.file_server import FileServer
from tests.support.providers import memory, reply

PROMPTS = {"001": "Invoices are rounded half to even.", "002": "How are invoices rounded?"}
FACTS = [
    {"id": "f1", "at": ["001:1"], "worth": "must", "keys": [["half to even"]], "ends": None},
    {"id": "f2", "at": ["001:1"], "worth": "must", "keys": [["never said"]], "ends": None},
]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


@pytest.fixture
def sets(tmp_path):
    write(tmp_path / "manifest.json", [{"projects": [{"project": "shop", "format": "records"}]}])
    shop, prompts = tmp_path / "shop", []
    for day, (number, text) in enumerate(PROMPTS.items(), 1):
        record = {"id": 1, "session": number, "role": "user", "text": text}
        write(shop / f"sessions/{number}.jsonl", [record | {"time": f"2026-03-0{day}T09:00:00Z"}])
        prompts.append({"session": number, "line": 1, "via": "prompt", "text": text})
    write(shop / "prompts.jsonl", prompts)
    write(shop / "facts.jsonl", FACTS)
    write(shop / "needs.jsonl", [{"at": "001:1"}, {"at": "002:1", "needs": ["f1", "f2"]}])
    return tmp_path


def test_a_models_note_reaches_the_next_session_and_a_missed_goal_fails(sets, capsys):
    with FileServer(0, sets / "requests") as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        write(sets / "requests/001.reply", [reply(memory("Invoices are rounded half to even"))])
        write(sets / "requests/002.reply", [reply()])
        address = {"base_url": f"http://127.0.0.1:{server.server_port}/v1", "model": "files"}
        settings = {"provider": {"kind": "openai", "openai": address}}
        write(sets / "config.json", [settings | {"recall_search": {"backend": "fts"}}])
        status = main([str(sets), "--config", str(sets / "config.json")])
        server.shutdown()
    output = capsys.readouterr().out
    assert "helped 0.5  kept 0.5  precision 1.0  noise 0.0" in output
    assert "calls 1.0  unread 0" in output
    assert (status, "MISSED  model: helped is 0.5" in output) == (1, True)


@pytest.mark.parametrize(("budget", "helped"), [(35, 0.5), (34, 0.0)])
def test_the_control_gives_earlier_prompts_that_fit(sets, capsys, budget, helped):
    assert main([str(sets), "--control", f"--bytes={budget}"]) == 0
    assert f"helped {helped} " in capsys.readouterr().out
