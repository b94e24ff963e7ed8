"""The real command, in a process of its own."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "missdiag"]


def missdiag(*arguments, expect=0, program=COMMAND, **more):
    done = subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True, timeout=300, **more)
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def started(*arguments, program=COMMAND, **more):
    with subprocess.Popen(
        [*program, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **more
    ) as process:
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
