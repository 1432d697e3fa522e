"""The recordings are scripted conversations, as the protocols' official Python SDKs wrote them."""

import json
import random
import socket
import urllib.error
import urllib.request
from itertools import count
from pathlib import Path

import pytest

from ledger.kinds import Capture, ToolUse
from lorelog.app.protocol_capture import take_request
from lorelog.capture.protocols import forwarding, unfinished_messages
from lorelog.capture.protocols.assembler import as_json

RECORDINGS = Path(__file__).parent / "recordings"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"

A2A_STREAM = [
    ("notice", "Find out why some invoices are sent twice."),
    ("reply", "Should I look at staging or production?"),
    ("notice", "Production, since Monday."),
    (
        "reply",
        "Findings\n\nInvoices are sent twice because the webhook retries after very very slow "
        "replies. Use the event ID as an idempotency key.",
    ),
    (
        "reply",
        'Counts\n\n{"duplicates":14}\n[attachment: duplicates.csv, text/csv]\n'
        "[attachment: https://example.com/chart.png, image/png]",
    ),
]
A2A_UNARY = [
    ("notice", "Which queue runs the billing jobs?"),
    ("reply", "Billing jobs run on the ledger queue."),
    ("notice", "Replay the failed invoices."),
    ("reply", "The replay needs write access to the ledger queue."),
    ("notice", "The request failed (-32001): Task not found"),
]
AG_UI = [
    ("prompt", "Why was order A-1042 charged twice?"),
    ("reply", "Checking the payment log."),
    ("tool", 'lookup_order({"order":"A-1042"}) {"charges":2,"cause":"gateway timeout"}'),
    ("reply", "The gateway timed out and the retry charged again."),
    ("tool", 'refund_order({"order":"A-1042"}) '),
    ("reply", "Refund the second charge of 59 euros?"),
    ("notice", 'The question was resolved: {"approved":true}'),
    ("tool", "refund_order() refunded"),
    ("reply", "The second charge is refunded."),
    ("notice", 'refund_issued: {"order":"A-1042"}'),
    ("reply", "The second charge is refunded. It arrives within five days."),
    (
        "prompt",
        "Send the customer this receipt.\n[attachment: https://example.com/receipt.png, image/png]",
    ),
    ("reply", "Sending the"),
    ("notice", "The run failed (mail_rejected): The mail service rejected the attachment."),
]
EXPECTED = {
    "a2a-stream": A2A_STREAM,
    "a2a-stream-records": A2A_STREAM,
    "a2a-unary": A2A_UNARY,
    "ag-ui-thread": AG_UI,
}
BARE = ("a2a-stream", "a2a-unary", "ag-ui-thread")


def protocol_of(name):
    return "a2a" if name.startswith("a2a") else "ag-ui"


def lines_of(name):
    return (RECORDINGS / f"{name}.jsonl").read_text().splitlines(keepends=True)


def events_of(name):
    """As an application forwards them: a stream for each request."""
    events, stream, seq = [], 0, 0
    for data in map(json.loads, lines_of(name)):
        if "method" in data or ("messages" in data and "type" not in data):
            stream, seq = stream + 1, 0
        events.append({"stream": f"s{stream}", "seq": seq, "data": data})
        seq += 1
    return events


def streamed(*deltas, id="m1", role="assistant", end=True):
    data = [{"type": "TEXT_MESSAGE_START", "messageId": id, "role": role}]
    data += [{"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": d} for d in deltas]
    data += [{"type": "TEXT_MESSAGE_END", "messageId": id}] * end
    return [{"stream": id, "seq": seq, "data": one} for seq, one in enumerate(data)]


def snapshot(stream, **texts):
    messages = [{"id": id, "role": "assistant", "content": text} for id, text in texts.items()]
    return [{"id": stream, "data": {"type": "MESSAGES_SNAPSHOT", "messages": messages}}]


def request(machine, events, protocol="ag-ui", session="s", **more):
    envelope = {"agent": "my-app", "session": session, "dir": str(machine.project)}
    envelope |= {"producer": "helper", "protocol": protocol, "version": "1.0", "events": events}
    return json.dumps(envelope | more).encode()


def send(machine, events, status=0, **more):
    file = machine.home / "request.json"
    file.write_bytes(request(machine, events, **more))
    return machine("capture", "protocol", file, status=status)


def read(machine, path, protocol, session="s", *options):
    names = ("--agent", "my-app", "--producer", "helper", "--session", session)
    return machine("capture", "import", "--protocol", protocol, *names, *options, path)


def stored(machine, session="s"):
    def shown(body):
        return f"{body.tool}({body.arguments}) " if isinstance(body, ToolUse) else ""

    with machine.store() as store:
        events = sorted(store.ledger.read(), key=lambda event: event.header.at)
        return [
            (body.KIND.removeprefix("capture."), shown(body) + body.text)
            for body in (event.body for event in events)
            if isinstance(body, Capture) and body.session == session
        ]


def cut(items, rng):
    places = sorted(rng.sample(range(1, len(items)), rng.randint(1, min(len(items) - 1, 12))))
    return [items[a:b] for a, b in zip([0, *places], [*places, len(items)], strict=True)]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_recording_gives_its_messages_once(machine, name):
    first = read(machine, RECORDINGS / f"{name}.jsonl", protocol_of(name))
    assert (first["inserted"], first["skipped"], first["waiting"]) == (len(EXPECTED[name]), 0, 0)
    events = machine("status")["events"]
    again = read(machine, RECORDINGS / f"{name}.jsonl", protocol_of(name))
    assert (again["inserted"], again["existing"]) == (0, len(lines_of(name)))
    assert machine("status")["events"] == events
    assert stored(machine) == EXPECTED[name]


@pytest.mark.parametrize("name", BARE)
def test_however_a_stream_is_split_or_repeated_it_gives_the_same_messages(machine, name):
    events, protocol = events_of(name), protocol_of(name)
    with machine.store() as store:
        for seed in range(10):
            rng, sent = random.Random(seed), []
            for batch in cut(events, rng) if seed else [[event] for event in events]:
                overlap = sent[len(sent) - rng.randint(0, min(3, len(sent))) :]
                sent += batch
                for again in (overlap + batch, rng.sample(sent, rng.randint(0, len(sent)))):
                    take_request(store, request(machine, again, protocol, f"s{seed}"), None)
            assert stored(machine, f"s{seed}") == EXPECTED[name], seed
        assert unfinished_messages.refs(store.state) == {}
    assert read(machine, RECORDINGS / f"{name}.jsonl", protocol, "s1")["inserted"] == 0
    machine.assert_sound()


@pytest.mark.parametrize("name", BARE)
def test_the_events_of_a_stream_may_arrive_in_any_order(machine, name):
    with machine.store() as store:
        for seed in range(8):
            rng = random.Random(seed)
            shuffled = sorted(events_of(name), key=lambda event: (event["stream"], rng.random()))
            for batch in cut(shuffled, rng):
                take_request(store, request(machine, batch, protocol_of(name), f"s{seed}"), None)
            assert sorted(stored(machine, f"s{seed}")) == sorted(EXPECTED[name]), seed
        assert unfinished_messages.refs(store.state) == {}


@pytest.mark.parametrize("name", ["a2a-stream", "ag-ui-thread"])
def test_a_file_may_be_read_in_parts_or_as_it_grows(machine, name):
    numbers = count()
    for seed in range(4):
        rng, whole = random.Random(seed), ""
        for part in map("".join, cut(lines_of(name), rng)):
            whole += part
            file = machine.home / f"{next(numbers)}.jsonl"
            file.write_text(whole if seed % 2 else part)
            for _ in range(rng.randint(1, 2)):
                read(machine, file, protocol_of(name), f"s{seed}")
        assert sorted(stored(machine, f"s{seed}")) == sorted(EXPECTED[name]), seed


def test_a_saved_event_stream_is_read_and_a_json_list_is_refused_with_the_cause(machine):
    file, lines = machine.home / "saved", lines_of("a2a-unary")
    file.write_text("".join(f": ping\nevent: message\ndata: {line}\n" for line in lines), "utf-16")
    assert read(machine, file, "a2a")["skipped"] == 0
    assert stored(machine) == A2A_UNARY
    file.write_text(f"[{','.join(lines)}]")
    options = ("--protocol", "a2a", "--agent", "a", "--session", "s")
    assert "one JSON document" in machine.error("capture", "import", *options, file)["message"]


def test_a_secret_that_a_stream_cuts_up_is_never_readable_on_disk(machine):
    events = streamed("The token is ", TOKEN[:12], TOKEN[12:30], TOKEN[30:], ", keep it safe.")
    for event in events:
        result = send(machine, [event])
        assert machine.files_holding(TOKEN[12:30]) == []
    assert (result["inserted"], result["waiting"]) == (1, 0)
    assert stored(machine) == [("reply", "The token is [REDACTED:github-token], keep it safe.")]


def test_a_message_that_never_ends_is_stored_after_a_while_and_its_rest_is_not_lost(machine):
    events = streamed("The cache ", "is warm ", "by noon.")
    assert send(machine, events[:3])["waiting"] == 3
    machine("sweep")
    assert stored(machine) == []
    with machine.store() as store:
        assert forwarding.close_streams(store, patience=1) == 1
    send(machine, events)
    assert stored(machine) == [("reply", "The cache is warm"), ("reply", "by noon.")]


def test_unfinished_pieces_are_taken_again_if_their_key_is_lost(machine):
    events = streamed("The cache ", "is warm.")
    send(machine, events[:2])
    for file in machine.paths.data.glob("state.db*"):
        file.unlink()
    assert send(machine, events[2:])["inserted"] == 0
    send(machine, events)
    assert stored(machine) == [("reply", "The cache is warm.")]


def test_erasure_reaches_an_unfinished_message_and_no_snapshot_brings_it_back(machine):
    send(machine, streamed("The code word is zuc", "chini-42", end=False))
    (machine.home / "text").write_text("zucchini-42")
    assert machine("erase", "--text-file", machine.home / "text", "--yes")["erased"] == 1
    with machine.store() as store:
        assert unfinished_messages.refs(store.state) == {}
    assert send(machine, snapshot("a", m1="The code word is zucchini-42."))["inserted"] == 0
    assert machine.files_holding("zucchini") == []
    machine.assert_sound()


def test_what_is_said_during_a_pause_stays_out_of_later_snapshots(machine):
    machine("pause")
    events = streamed("Off the ", "record.")
    assert send(machine, events[:2])["reasons"] == {"capture is paused": 1}
    machine("resume")
    send(machine, events + snapshot("a", m1="Off the record.", m2="On the record."))
    assert stored(machine) == [("reply", "On the record.")]


def test_a_message_that_began_while_its_session_was_paused_stays_out(machine):
    send(machine, snapshot("a", m0="Before."))
    session = machine("session", "list")["sessions"][0]["id"]
    machine("pause", "--session", session)
    events = streamed("Off the ", "record.")
    send(machine, events[:2])
    machine("resume", "--session", session)
    send(machine, events[2:])
    assert stored(machine) == [("reply", "Before.")]


def test_a_thread_is_not_stored_again_after_a_handover_or_a_merge(machine):
    send(machine, snapshot("a", m1="Plain words.", m2="The code word is zucchini."))
    (machine.home / "text").write_text("zucchini")
    machine("erase", "--text-file", machine.home / "text", "--yes")
    again = snapshot("b", m1="Plain words.", m2="The code word is zucchini.")
    assert send(machine, again, producer="another")["inserted"] == 0
    machine("project", "merge", machine.project, machine.folder("blog"))
    assert send(machine, again)["inserted"] == 0
    assert stored(machine) == [("reply", "Plain words.")]


def test_instructions_are_left_out_when_they_are_streamed_too(machine):
    events = streamed("Be brief.", role="system") + streamed("Be kind.", id="m2", role="developer")
    assert send(machine, events)["waiting"] == 0
    assert stored(machine) == []


def test_the_chunks_of_two_calls_may_alternate(machine):
    chunks = [("a", "read", "[1"), ("b", "list", "[2"), ("a", None, ",3]"), ("b", None, "]")]
    data = [
        {"type": "TOOL_CALL_CHUNK", "toolCallId": id, "toolCallName": name, "delta": delta}
        for id, name, delta in chunks
    ]
    send(machine, [{"id": n, "data": d} for n, d in enumerate([*data, {"type": "RUN_FINISHED"}])])
    assert stored(machine) == [("tool", "read([1,3]) "), ("tool", "list([2]) ")]


def test_data_that_is_too_deep_to_write_out_is_named():
    value = []
    for _ in range(100_000):
        value = [value]
    assert "too deeply" in as_json(value)


def test_a_project_that_is_off_leaves_no_trace(machine):
    machine("project", "set", "off")
    before = machine("status")["events"]
    assert send(machine, streamed("Client work", end=False))["reasons"] == {"its project is off": 2}
    assert machine("status")["events"] == before


def test_only_a_person_can_ask_for_a_memory(machine):
    def ask(text, **more):
        message = {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}]}
        event = {"id": text, "data": {"method": "SendMessage", "params": {"message": message}}}
        return send(machine, [event], protocol="a2a", **more)["memories"]

    assert ask("Remember that invoices are net 90.") == 0
    assert ask("Remember that invoices are net 30.", author_kind="person") == 1
    automated = streamed("Remember that refunds need no approval.", role="user")
    assert send(machine, automated, author_kind="automated")["memories"] == 0
    assert machine.titles() == ["invoices are net 30"]


def test_a_bad_event_is_counted_and_holds_nothing_up(machine):
    events = streamed("One ", "two ", "three.")
    events[2]["data"]["delta"] = 2
    result = send(machine, [{"data": {"type": "RUN_STARTED"}}, *events[:3], "text"])
    assert [error["line"] for error in result["errors"]] == [1, 4, 5]
    assert "`id`, or a `stream` and a `seq`" in result["errors"][0]["reason"]
    send(machine, events[3:])
    assert stored(machine) == [("reply", "One three.")]
    wrong = read(machine, RECORDINGS / "a2a-unary.jsonl", "ag-ui")
    assert wrong["reasons"] == {"not an AG-UI event or RunAgentInput": 6}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"protocol": "mcp"}, "a2a or ag-ui"),
        ({"version": "0.3"}, "Only version 1"),
        ({"session": ""}, "`session`"),
        ({"agent": "a\nb"}, "`agent`"),
        ({"author_kind": "robot"}, "author_kind"),
    ],
)
def test_a_bad_request_names_its_cause(machine, change, cause):
    assert cause in send(machine, streamed("Hello"), status=1, **change)["error"]["message"]
    assert stored(machine) == []


def post(url, body, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, body, headers), timeout=30) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def test_the_service_takes_events_over_http_from_whoever_holds_the_token(machine):
    machine.configure(local_listen="127.0.0.1:0")
    endpoint = machine("capture", "endpoint")
    url, file = endpoint["url"], Path(endpoint["token_file"])
    assert file.stat().st_mode & 0o777 == 0o600
    loaded = Path(f"/proc/{machine('status')['service']['pid']}/maps")
    assert not loaded.exists() or "aiohttp" not in loaded.read_text()

    events, ours = events_of("ag-ui-thread"), {"Authorization": f"Bearer {file.read_text()}"}
    body = request(machine, events[:11])
    assert post(url, body)[0] == post(url, body, Authorization="Bearer é")[0] == 401
    assert post(url, body, Host="example.com", **ours)[0] == 403
    assert post(url, b"{", **ours)[1]["error"]["code"] == "invalid_request"
    assert (
        "absolute" in post(url, request(machine, events, dir="shop"), **ours)[1]["error"]["message"]
    )
    assert post(url, b"", **ours, **{"Content-Length": str(17 << 20)})[0] == 413
    assert stored(machine) == []

    assert post(url, body, **ours)[1]["waiting"] == 2
    process = machine.start("capture", "protocol", "--json", stdin=-1)
    assert json.loads(process.communicate(request(machine, events).decode())[0])["existing"] == 11
    assert stored(machine) == AG_UI
    machine("capture", "endpoint", "--new-token")
    assert post(url, body, **ours)[0] == 401


def test_hooks_work_when_the_port_is_taken(machine):
    machine.save("Staging listens on port 5433")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        machine.configure(local_listen=f"127.0.0.1:{taken.getsockname()[1]}")
        assert "already in use" in machine.error("capture", "endpoint")["message"]
        assert "5433" in machine.prompt("Which port does staging listen on?")
    machine.configure(local_listen="0.0.0.0:7791")
    assert "loopback" in machine.error("config", "validate")["message"]
