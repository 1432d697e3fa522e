"""What people and their agents do. Each is one step, which a thread repeats until the end."""

import itertools
import json
import re
import subprocess
import time

from tests.soak.computers import succeeded
from tests.soak.journal import Save, Session
from tests.support.site import Caller
from tests.support.transcripts import Claude, Codex

PARTS = ("checkout", "invoice", "catalogue", "basket", "refund", "shipping", "coupon", "login")
CAUSES = ("redis", "postgres", "the clock", "the cache", "a migration", "the proxy", "the queue")
PAGES = ("/memories", "/memories?q=redis", "/activity", "/insights", "/settings")
ERASURE_SECONDS = 180


def converse(world, machine, random):
    """One session of an agent, with its hooks."""
    session = _begin(world, machine, random)

    def hook(event, **fields):
        changes = machine.disk.changes
        machine.call_hook(event, session.transcript, **fields)
        session.is_announced |= machine.is_steady or machine.disk.had_room_since(changes)

    hook("SessionStart", source="startup")
    for _ in range(random.randint(1, 8)):
        _take_turn(world, session, random, hook)
        if world.over.wait(random.expovariate(1 / 2)):
            break
    if random.random() < 0.8:  # Else its terminal was closed.
        hook("SessionEnd")


def _begin(world, machine, random):
    session = Session(machine, random.choice((Claude, Codex))(machine))
    world.journal.sessions.append(session)
    return session


def _take_turn(world, session, random, hook=lambda event, **fields: None):
    def mark():
        session.marks.append(world.journal.mark())
        return session.marks[-1]

    part, cause = random.choice(PARTS), random.choice(CAUSES)
    wording = ("Why does the {} test fail on {}?", "Remember that the {} job needs {}.")
    prompt = f"{random.choices(wording, (5, 1))[0].format(part, cause)} See {mark()}."
    hook("UserPromptSubmit", prompt=prompt)
    transcript = session.machine.date(session.transcript).prompt(prompt)
    test, error = f"pytest tests/test_{part}.py", f"E   ConnectionError: {cause} is not there"
    log = "".join(f"{part} step {random.randrange(10**6)}\n" for _ in range(random.randrange(200)))
    fix = [
        (test, f"{log}{error}", True),
        (f"make {part}-up", "Up", False),
        (test, "9 passed", False),
    ]
    for command, output, failed in random.choice(([], [(f"rg {part}_total", log, False)], fix)):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        hook("PreToolUse", **call)
        transcript.shell(command, f"{mark()}\n{output}", failed)
        hook("PostToolUse", **call, tool_response=output)
    transcript.reply(f"The {part} test failed because {cause} was down. See {mark()}.")
    hook("Stop")


def command(world, machine, random):
    steps = (_save, _import_memories, _import_session, _look, _sweep, _sync, _rebuild)
    random.choices(steps, (8, 2, 2, 4, 3, 3, 0.5))[0](world, machine, random)


def _intend(world, machine, random):
    """A memory to save, its title, and its pool."""
    shared = random.random() < 0.5
    reaches = world.machines if shared else world.peers_of(machine)
    world.journal.saves.append(save := Save(world.journal.mark(), machine, reaches))
    part, cause = random.choice(PARTS), random.choice(CAUSES)
    if shared:
        return save, f"Ticket {save.mark}: the {part} test waits on {cause}", world.pool
    # In other words, since an agent's save that resembles a private memory waits for approval.
    return save, f"Ticket {save.mark}: my own review is overdue", "private"


def _note(save, result):
    if result is not None:
        save.outcome = "acknowledged" if succeeded(result) else "refused"


def _save(world, machine, random):
    save, title, pool = _intend(world, machine, random)
    _note(save, machine.attempt("recall", "save", "--title", title, "--pool", pool))


def _import_memories(world, machine, random):
    saves = [Save(world.journal.mark(), machine, [machine]) for _ in range(random.randint(1, 30))]
    world.journal.saves.extend(saves)
    lines = ({"kind": "lesson", "title": f"Ticket {save.mark}: imported"} for save in saves)
    file = machine.new_file("".join(f"{json.dumps(line)}\n" for line in lines))
    for _ in range(2):  # Importing again must add nothing.
        if succeeded(machine.attempt("import", "jsonl", file)):
            for save in saves:
                save.outcome = "acknowledged"


def _import_session(world, machine, random):
    session = _begin(world, machine, random)
    for _ in range(random.randint(1, 25)):
        _take_turn(world, session, random)
    session.is_announced = succeeded(machine.attempt(*reconciling(session.transcript)))


def reconciling(transcript):
    return "capture", "reconcile", "--path", transcript.path, "--format", transcript.FORMAT


def _look(world, machine, random):
    searches = ("search redis", "recall search redis", "session search test")
    machine.attempt(*random.choice((*searches, "status", "report", "review")).split())


def _sweep(world, machine, random):
    machine.attempt("sweep")


def _sync(world, machine, random):
    machine.attempt("sync", "now")


def _rebuild(world, machine, random):
    machine.attempt("rebuild")


def use_mcp(world, machine, random):
    """One server's life."""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with machine.process("mcp", **pipes) as server:
        ids = itertools.count()

        def ask(method, **params):
            message = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
            try:
                server.stdin.buffer.raw.write(f"{json.dumps(message)}\n".encode())
            except BrokenPipeError:
                return None
            line = server.stdout.readline()
            return json.loads(line)["result"] if line.endswith("\n") else None

        def call(name, **arguments):
            result = (ask("tools/call", name=name, arguments=arguments) or {}).get(
                "structuredContent"
            )
            machine.weigh(f"{machine.name}: {name}", result and result.get("error"))
            world.journal.count("MCP calls")
            return result

        ask(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "soak"}
        )
        for _ in range(random.randint(5, 40)):
            if world.over.wait(random.expovariate(1 / 2)) or server.poll() is not None:
                break
            if random.random() < 0.5:
                call("memory_recall", query=random.choice(PARTS))
            else:
                save, title, pool = _intend(world, machine, random)
                _note(save, call("memory_save", kind="lesson", title=title, pool=pool))
        if "Traceback" in (said := server.communicate(timeout=60)[1]):
            world.journal.fault("errors", f"{machine.name}: the MCP server: {said[-1500:]}")


def erase_a_secret(world, machine, random):
    """It is told to an agent and saved for the team, has time to travel, and is erased."""
    secret = "".join(random.choices("bcdfghjklmnpqrtvwxz", k=14))
    told = machine.date(Claude(machine)).prompt(f"Remember that the vault opens with {secret}.")
    machine.call_hook("Stop", told)
    saving = ("recall", "save", "--title", f"The safe opens with {secret}", "--pool", world.pool)
    _insist(world, machine, *saving)
    _insist(world, machine, *reconciling(told))
    world.over.wait(random.uniform(0, 8))
    _insist(world, machine, "erase", "--text-file", machine.new_file(secret), "--yes")
    world.journal.erased.append(secret)
    if files := machine.files_holding(secret):
        world.journal.fault("erasure", f"{machine.name}: just erased, {secret} is in {files}")


def _insist(world, machine, *arguments):
    deadline = time.monotonic() + ERASURE_SECONDS
    while not succeeded(result := machine.attempt(*arguments)):
        assert time.monotonic() < deadline, (arguments[:2], result)
        time.sleep(2)


def browse(world, machine, random):
    changes, path = machine.disk.changes, f"/ui{random.choice(PAGES)}"
    offset = machine.clock.offset
    try:
        reply = machine.browser.get(path)
        if ids := re.findall(r"/ui/memories/mem_\w+(?=\")", reply.text):
            path = random.choice(ids)
            reply = machine.browser.get(path)
    except OSError:
        if machine.is_steady:
            raise
        return
    world.journal.count("pages")
    if reply.status == 401 and (offset or machine.clock.offset):
        return  # By that clock the sign-in is too old.
    is_foreseen = "disk is full" in reply.text and not machine.disk.had_room_since(changes)
    if reply.status not in (200, 404) and not is_foreseen:  # A memory may have been erased.
        said = " ".join(re.sub(r"<[^>]*>", " ", reply.text.partition("<main")[2]).split())
        world.journal.fault("errors", f"{machine.name}: {path}: {reply.status}: {said[:300]}")


def sign_in(machine):
    machine.browser = Caller(machine.link).sign_in()
