"""Seeded memories and transcripts, made of the standard library's own prose and code."""

import json
import random
import re
import sysconfig
import uuid
from pathlib import Path

from tests.support.transcripts import Claude

RECORDED = Path(__file__).parents[1] / "agents/samples/claude/interactive-transcript.jsonl"
KINDS = ("lesson", "lesson", "decision", "attempt", "summary")


class Corpus:
    def __init__(self):
        self.random = random.Random(1)
        files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self.code = "".join(file.read_text(errors="replace") for file in files)
        prose = " ".join(re.findall(r'"""(.*?)"""', self.code, re.DOTALL))
        sentences = re.findall(r"[A-Z][a-z][\w ,'()-]{30,200}\.", " ".join(prose.split()))
        self.sentences = sorted(set(sentences))

    def prose(self, sentences):
        return " ".join(self.random.choices(self.sentences, k=sentences))

    def excerpt(self, length):
        start = self.random.randrange(len(self.code) - length)
        return self.code[start : start + length]

    def write_memories(self, path, count):
        memories = [
            {"kind": self.random.choice(KINDS), "title": self.prose(1), "body": self.prose(3)}
            for _ in range(count)
        ]
        path.write_text("".join(f"{json.dumps(memory)}\n" for memory in memories))
        return memories

    def write_work(self, transcript, size):
        """Turns of a prompt, several tool calls, and a reply. One call in twenty fails."""
        while not transcript.path.exists() or transcript.path.stat().st_size < size:
            transcript.prompt(self.prose(self.random.randint(1, 3)))
            for number in range(self.random.randint(2, 12)):
                output = self.excerpt(min(8000, int(self.random.lognormvariate(6.5, 1.2))))
                if number % 3 == 0:
                    transcript.reply(self.prose(1))
                if number % 2:
                    transcript.result(
                        transcript.call("Read", file_path=f"src/m{number}.py"), output
                    )
                else:
                    command = self.random.choice(
                        ("pytest -q", "git diff", "rg -n parse src", "make")
                    )
                    transcript.shell(command, output, failed=self.random.random() < 0.1)
            transcript.reply(self.prose(self.random.randint(2, 10)))

    def write_chat(self, transcript, turns):
        """Short messages alone, where the cost of signing weighs most."""
        for _ in range(turns):
            transcript.prompt(self.prose(2)).reply(self.prose(5))

    def write_recorded(self, transcript, turns):
        """A real interactive session over and over: short texts among the agent's bookkeeping."""
        recorded = [json.loads(line) for line in RECORDED.read_text("utf-8").splitlines()]
        for _ in range(turns // 2):
            for line in recorded:
                if "uuid" in line:
                    line |= {"uuid": str(uuid.uuid4()), "sessionId": transcript.session}
            transcript.write(*recorded)

    def write_huge(self, machine, size):
        """With a line of 20 MB, one that is past the limit, and a last one that is half written."""
        transcript = Claude(machine)
        self.write_work(transcript, size // 2)
        for copies in (100, 200):
            transcript.shell("cat dump.sql", self.excerpt(100_000) * copies)
        self.write_work(transcript, size)
        with transcript.path.open("a") as file:
            file.write('{"type": "user", "message": {"role": "us')
        return transcript
