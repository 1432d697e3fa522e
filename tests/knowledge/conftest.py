import pytest


class Docs:
    """A folder in the project, and the base that is made of it."""

    def __init__(self, machine, name="docs"):
        self.machine, self.name, self.root = machine, name, machine.folder(f"shop/{name}")

    def write(self, path, content):
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def add(self, *options):
        return self.machine("knowledge", "add", self.name, "--path", self.root, "--wait", *options)

    def refresh(self, *options):
        return self.machine("knowledge", "refresh", self.name, "--wait", *options)["bases"][0]

    def hits(self, query, *options):
        return self.machine("knowledge", "search", *options, "--", query)["hits"]

    def paths(self, query):
        return sorted({hit["path"] for hit in self.hits(query, "--limit", 200, "--tokens", 99_999)})

    def another(self, name):
        return Docs(self.machine, name)

    @property
    def index(self):
        id = self.machine("knowledge", "status", self.name)["bases"][0]["id"]
        return self.machine.paths.knowledge / id / "index.db"


@pytest.fixture
def docs(machine):
    return Docs(machine)
