"""The real command, in a process of its own."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support.forking import Forked, can_fork

COMMAND = [sys.executable, "-m", "missdiag"]
"""As `program`, this starts a new interpreter. With no `program`, a fork stands in wherever it can."""


def _start(arguments, program, stdout, **more):
    kind = Forked if program is None and can_fork(**more) else subprocess.Popen
    return kind([*(program or COMMAND), *map(str, arguments)], stdout=stdout, stderr=subprocess.PIPE, text=True, **more)


def missdiag(*arguments, expect=0, program=None, input=None, **more):
    typed = {} if input is None else {"stdin": subprocess.PIPE}
    with _start(arguments, program, subprocess.PIPE, **typed, **more) as process:
        try:
            printed = process.communicate(input, timeout=300)
        finally:
            process.kill()
    done = subprocess.CompletedProcess(process.args, process.returncode, *printed)
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def started(*arguments, program=None, **more):
    with _start(arguments, program, subprocess.DEVNULL, **more) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def dashboard(*arguments, **more):
    """Gives the address of a freshly started `dashboard` or `demo`, and its process."""
    port = free_port()
    with started(*arguments, "--port", port, **more) as process:
        assert any(f"http://127.0.0.1:{port}" in line for line in process.stderr)
        yield f"http://127.0.0.1:{port}", process
