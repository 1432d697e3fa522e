"""A real PostgreSQL server in a temporary folder, on loopback, that asks for a password."""

import asyncio
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import asyncpg

from relay.server.location import PostgresUrl
from tests.support.machine import eventually

PASSWORD = "Tr0ub4dor"


def programs():
    """The folder of the server's programs. Debian keeps it off the PATH."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parts[-3]), default=None)
    found = shutil.which("initdb") or newest
    return found and Path(found).resolve().parent


def query(url, *statements):
    """The rows of the last."""

    async def run():
        connection = await asyncpg.connect(url)
        try:
            results = [await connection.fetch(sql) for sql in statements]
            return [tuple(row) for row in results[-1]]
        finally:
            await connection.close()

    return asyncio.run(run())


def pgbouncer():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    """Without `durable`, commits survive the server's death but not the machine's."""

    def __init__(self, durable=False):
        self._folder = Path(tempfile.mkdtemp(prefix="lorelog-postgres-"))
        self._durable, self._numbers = durable, itertools.count()
        self._in_use, self._spare = [], []
        self._options = {"cwd": self._folder, "env": {"PATH": "/usr/bin:/bin", "LC_ALL": "C"}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        (password := self._folder / "password").write_text(PASSWORD)
        password.chmod(0o644)
        initdb = [programs() / "initdb", "data", "-U", "lorelog", "-E", "UTF8", "--no-sync"]
        initdb += ["--auth=scram-sha-256", "--pwfile=password"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._options)
        self.port = _free_port()
        self.start()

    def start(self):
        command = [programs() / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""]
        command += ["-p", str(self.port), "-c", f"fsync={self._durable}"]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)
        eventually(self._answers, 60)

    def crash(self):
        """End it without a checkpoint, so that it has to recover from its log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(60)

    def url(self, database):
        return f"postgresql://lorelog:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, copy_of=None):
        if self._spare and not copy_of:
            url = self._spare.pop()
            query(url.secret, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
        else:
            name, template = f"relay{next(self._numbers)}", str(copy_of or "template1")
            sql = f"CREATE DATABASE {name} TEMPLATE {template.split('/')[-1]}"
            query(self.url("postgres"), sql)
            url = PostgresUrl(self.url(name))
        self._in_use.append(url)
        return url

    @contextmanager
    def pooled(self, database, **settings):
        """Yields the URL of the database behind a real PgBouncer."""
        name, port = str(database).rpartition("/")[2], _free_port()
        settings = {"auth_type": "scram-sha-256", "auth_file": "users.txt"} | settings
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        lines = ["[databases]", f"{name} = host=127.0.0.1 port={self.port}", "[pgbouncer]"]
        lines += [f"{key} = {value}" for key, value in settings.items()]
        for file, text in (
            ("pooler.ini", "\n".join(lines)),
            ("users.txt", f'"lorelog" "{PASSWORD}"'),
        ):
            (self._folder / file).write_text(f"{text}\n")
            (self._folder / file).chmod(0o644)
        command = [pgbouncer(), "pooler.ini"]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, **self._options
        ) as pooler:
            try:
                assert any("process up" in line for line in pooler.stderr)
                yield PostgresUrl(database.secret.replace(f":{self.port}/", f":{port}/"))
            finally:
                pooler.kill()

    def recycle(self):
        """Emptying a database is much quicker than making one."""
        self._spare += self._in_use
        self._in_use = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            return query(self.url("postgres"), "SELECT 1")
        except (OSError, asyncpg.CannotConnectNowError):
            return False
