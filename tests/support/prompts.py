"""What a ledger holds of a person's words, and lines of Claude Code that carry them."""

from ledger.kinds import Notice, Prompt

REFUSED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was"
    " a file edit, the new_string was NOT written to the file). "
)
REASON = f"{REFUSED}To tell you how to proceed, the user said:\n"


def bodies(machine, kind):
    with machine.store() as store:
        return [event.body for event in store.ledger.read(kinds=[kind.KIND]) if event.body]


def prompts(machine):
    return [(body.text, body.via, body.about) for body in bodies(machine, Prompt)]


def typed(machine):
    return [body.text for body in bodies(machine, Prompt)]


def notices(machine):
    return [(body.speaker, body.text) for body in bodies(machine, Notice)]


def queue(session, operation, content=None, **fields):
    line = {"type": "queue-operation", "operation": operation, "timestamp": session.now()}
    return session.write(line | ({"content": content} if content else {}) | fields)


def command(session, name, arguments=""):
    text = f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"
    return session.message("user", f"{text}\n<command-args>{arguments}</command-args>")
