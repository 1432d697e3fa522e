"""The entry point of `lorelog`. Hooks, their service and searches run before the rest loads."""

import gc
import os
import sys

from lorelog import hook
from lorelog.client import fast_search
from lorelog.config import default_paths


def main() -> None:
    gc.disable()  # Until the command or the service has loaded. Imports make little garbage.
    match sys.argv[1:]:
        case ["plugin-hook"]:
            config_file, data = default_paths.locate(os.environ)
            hook.main(["plugin", default_paths.socket_of(data), data, config_file])
        case ["--config", config_file, "--data-dir", data, "serve", "local", "--on-demand"]:
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
            from lorelog.cli.service_entry import serve_on_demand

            serve_on_demand(config_file, data)
            return
    try:
        if texts := fast_search.search(sys.argv[1:]):
            for descriptor, text in zip((2, 1), texts, strict=True):
                with open(descriptor, "wb", closefd=False) as stream:
                    stream.write(text.encode(errors="replace"))
            os._exit(0)  # Nothing is open, and an orderly exit takes a few milliseconds.
    except (BrokenPipeError, KeyboardInterrupt):
        os._exit(1)
    except OSError:
        pass  # Most often there is no service. Any other cause is met again below, and named.

    from lorelog.cli import main as command_line

    command_line.main()
