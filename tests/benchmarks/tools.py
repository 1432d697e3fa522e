"""The hooks around a tool call."""

from tests.benchmarks.corpus import Corpus
from tests.benchmarks.local import HOOK_RUNS, MEMORIES
from tests.benchmarks.measure import bare_python, ratio, timed
from tests.support.machine import Machine


def tool_hooks(folder):
    machine, corpus = Machine(folder), Corpus()
    root = machine.repository("shop", "https://example.com/acme/shop.git")
    corpus.write_memories(folder / "memories.jsonl", MEMORIES)
    machine("import", "jsonl", folder / "memories.jsonl")
    runs = HOOK_RUNS // 3
    for run in range(runs):
        (root / f"m{run}.py").write_text(f"pool_size_{run} = 3\n{corpus.excerpt(20_000)}")
        machine.save(f"pool_size_{run} in m{run}.py is 3", corpus.prose(3))
        (root / f"m{run}.py").write_text(f"pool_size_{run} = 4\n{corpus.excerpt(20_000)}")
        machine.save(f"Run make seed{run} on: table tenants_v{run} is locked", corpus.prose(3))
    command = ["/bin/sh", "-c", machine.hook_command()]

    def hook(event, line, expected, **outcome):
        def timed_run(run):
            fields = {name: text.replace("<n>", str(run)) for name, text in outcome.items()}
            tool = {"tool_name": "Bash", "tool_input": {"command": line.format(run)}}
            payload = machine.payload(event, session_id=f"{line}{run}", **tool, **fields)
            seconds, output = timed(command, payload, env={})
            assert expected.format(run).encode() in output if expected else not output
            return seconds

        return timed_run

    log = corpus.prose(40).replace(". ", ".\n")
    error = f"{log}\nOperationalError: table tenants_v<n> is locked"
    cases = {
        "Before a command, no search": (1.5, hook("PreToolUse", "make t{}", "")),
        "Before a search, file newly changed": (
            2.0,
            hook("PreToolUse", "rg -n pool_size_{} .", "stale: m{}.py changed"),
        ),
        "Before a search, file read before": (
            2.0,
            hook("PreToolUse", "rg pool_size_{}", "stale: m{}.py changed"),
        ),
        "After a failure, with its fix": (
            2.0,
            hook("PostToolUseFailure", "make", "make seed{} ", error=error),
        ),
        "After a command, status unknown": (
            1.5,
            hook("PostToolUse", "make", "", tool_response=log),
        ),
    }
    try:
        machine.wake()
        for name, (goal, ours) in cases.items():
            yield ratio(name, goal, ours, bare_python, runs)
    finally:
        machine.stop()
