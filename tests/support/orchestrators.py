"""Texts in the shapes that orchestrators type into an agent."""

INBOX = "\nYou have 1 orchestration message. Run `orca orchestration check --run run_7f3a`.\n"


def dispatched(task):
    return (
        "You are working inside Orca, a multi-agent IDE. You are a dispatched worker.\n"
        "Your task ID is: task_51c0\n\n"
        "From now on, send the coordinator a heartbeat every five minutes.\n\n"
        "=== CLI COMMANDS ===\n\n"
        '  orca orchestration send --type worker_done --subject "<status>"\n\n'
        f"=== TASK ===\n{task}"
    )


def delivered(*messages):
    """Each message is its type, its subject and its body."""
    banners = [
        f"──── From: TERM_A1 (term_a1) [HIGH] ({kind}) ────\nSubject: {subject}\n{body}\n"
        '[Payload: {"taskId":"task_51c0"}]\n'
        f'[Reply: orca orchestration reply --id msg_9 --body "..."]\n{"─" * 60}'
        for kind, subject, body in messages
    ]
    return f"\n--- Orchestration Messages ({len(banners)}) ---\n" + "\n\n".join(banners) + "\n---\n"


def task_ended(status, summary, result=None):
    result = f"<result>{result}</result>\n" if result else ""
    return (
        f"<task-notification>\n<task-id>a432</task-id>\n<status>{status}</status>\n"
        f"<summary>{summary}</summary>\n{result}<usage>110</usage>\n</task-notification>"
    )


def from_teammate(text):
    return f'<teammate-message teammate_id="tester" color="blue">\n{text}\n</teammate-message>'
