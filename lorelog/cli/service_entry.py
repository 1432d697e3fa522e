"""Runs the service with the browser's pages. A hook waits for this, so it does without click."""

import marshal
import os
import sys
from pathlib import Path
from typing import Any

from lorelog.client import agent_variables
from lorelog.config.paths import Paths
from lorelog.service import server


def serve(paths: Paths, *, exit_when_idle: bool) -> None:
    server.serve(paths, _mount_pages, exit_when_idle=exit_when_idle)


def serve_on_demand(config_file: str, data: str) -> None:
    """Serve for `client/start.py`, which offers its variables on standard input."""
    paths = Paths(Path(config_file), Path(data))
    os.environ.update(agent_variables.needed(paths, marshal.load(sys.stdin.buffer)))
    serve(paths, exit_when_idle=True)


def _mount_pages(application: Any, service: Any) -> None:
    from lorelog.ui import app  # Only once a browser connects.

    app.mount(application, service)
