"""Running Streamlit on the dashboard's scripts."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import Orders, as_line
from missdiag_core.live.worker import WORKERS, Worker
from missdiag_core.notices import notify
from missdiag_core.resources import DATABASE_VARIABLE, ROOT
from missdiag_core.stdin import take_stdin
from missdiag_core.store.connection import verify

_HOST = "127.0.0.1"
_WORKER = [sys.executable, "-m", "precompute.sweep.live"]
_USUAL_PORTS = range(8501, 8600)
# Flags outrank a user's own Streamlit settings, which might open the server to the network.
_FLAGS = [
    f"--server.address={_HOST}",
    f"--server.allowedHosts={_HOST}",
    "--server.allowedHosts=localhost",
    "--server.enableCORS=true",
    "--server.headless=true",
    "--browser.gatherUsageStats=false",
    "--logger.level=warning",
]


@contextmanager
def serving(db: Path, port: int | None, live: Sequence[Orders] = (), hosts: Sequence[str] = ()) -> Iterator[None]:
    """The block runs once the server listens. After it, the server goes on until Ctrl-C.

    The server starts a worker for each of `live`, and ends them when it ends. `hosts` are the names under which
    a proxy on this machine offers it.
    """
    hosts = [_host_name(each) for each in hosts]
    if db.exists() and (db.is_dir() or db.stat().st_size):
        verify(db)
    port = _free_port(port)
    command = [sys.executable, "-m", __name__, "run", str(ROOT / "app.py"), f"--server.port={port}", *_FLAGS]
    for host in hosts:
        # The second is for a proxy that drops the Host's port or sends its own Host: the page then seems foreign.
        command += [f"--server.allowedHosts={host}", f"--server.corsAllowedOrigins=https://{host}"]
    environment = os.environ | {DATABASE_VARIABLE: str(db.absolute())}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as server:
        try:
            assert server.stdin
            server.stdin.write(as_line(list(live)))
            server.stdin.flush()
            while server.poll() is None and not _listens(port):
                time.sleep(0.05)
            if server.poll() is None:
                notify(f"The dashboard is at http://{_HOST}:{port} (Ctrl-C stops it).")
                if hosts:
                    notify(
                        f"A proxy on this machine may offer it as {', '.join(hosts)}. It has no password of its own: "
                        f"whoever reaches it can read all of {db.name}{', ask the live systems' if live else ''} "
                        "and change the pins."
                    )
                yield
            if server.wait():
                raise MissDiagError(f"The dashboard's server stopped with status {server.returncode}.")
        except KeyboardInterrupt:
            raise SystemExit(0) from None
        finally:
            server.terminate()


def _host_name(text: str) -> str:
    """As a browser sends it. Streamlit would take anything, and then match no request or, with `*`, every one."""
    name = ""
    with suppress(ValueError):
        host = urlsplit(text if "//" in text else f"//{text}").hostname or ""
        name = host.rstrip(".").encode("idna").decode()
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise MissDiagError(f"--allow-host {text!r}: give one host's name, such as missdiag.example.org.")
    if re.search("[/:@?#]", text):
        raise MissDiagError(f"--allow-host {text!r}: give the name alone, {name}. It holds for every port and path.")
    return name


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else _USUAL_PORTS:
        with suppress(OSError), socket.create_server((_HOST, port)):
            return port
    raise MissDiagError(f"The port {wanted or _USUAL_PORTS[0]} is in use or not allowed. Choose another with --port.")


def leave_with_parent(first: Callable[[], None]) -> None:
    """Calls `first` and ends this process when its standard input closes, as it does however the parent ends."""
    # On Windows, a pending read on standard input blocks whatever else touches it, and NumPy's and SciPy's libraries
    # do as they load. So the pipe moves to a descriptor that nobody else knows.
    pipe = take_stdin()

    def wait() -> None:
        os.read(pipe, 1)
        first()
        os._exit(0)

    Thread(target=wait, daemon=True).start()


def _close_workers() -> None:
    for worker in set(WORKERS.values()):
        worker.close()


def _serve() -> None:
    from streamlit import net_util
    from streamlit.web.cli import main

    # Before it refuses a foreign page, Streamlit would ask an outside service whether that is this machine's address.
    vars(net_util).update(get_internal_ip=lambda: None, get_external_ip=lambda: None)
    live = [Orders(**fields) for fields in json.loads(sys.stdin.readline())]
    leave_with_parent(first=_close_workers)
    try:
        for orders in live:
            WORKERS.update(dict.fromkeys(orders.systems, Worker(_WORKER, orders)))
        main(prog_name="streamlit")
    finally:
        _close_workers()


if __name__ == "__main__":
    _serve()
