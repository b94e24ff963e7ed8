"""`python -m missdiag` without the seconds that it and its libraries take to import.

A server imports them once, and forks for each command.
"""

import atexit
import ctypes
import gc
import os
import pickle
import runpy
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from io import FileIO
from pathlib import Path

_LIBRARIES = (
    "duckdb filelock huggingface_hub._snapshot_download jinja2 networkx numpy.random openai.resources.chat pandas "
    "plotly.graph_objects pyarrow.dataset pyarrow.parquet pydantic.main rich.progress scipy.special typer "
    "missdiag.cli missdiag_core.report.document missdiag_core.report.printouts precompute.sweep.config"
)
_MODEL_LIBRARIES = (
    "ctranslate2 torch transformers.models.auto.modeling_auto transformers.models.auto.tokenization_auto "
    "transformers.models.bert.modeling_bert"
)
# Python, the loader or a library reads these as it starts, which is too early for a fork.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", "HOME", "TMP", "XDG_CACHE", "HF_", "OMP_", "CUDA_VISIBLE")
_PR_SET_CHILD_SUBREAPER = 36
_LONGEST_REQUEST = 1 << 20
# The networks under test are tiny, and more threads only wait for each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
_ENVIRONMENT = dict(os.environ)
_ONE_AT_A_TIME = threading.Lock()
preload_models = False
"""Set once the tests are collected, so that those that need no model do not wait for `_MODEL_LIBRARIES`."""


def _start_settings(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


def can_fork(env=None, cwd=None, **others):
    """Whether a fork would do all that `Popen` does with these options."""
    same_start = _start_settings(os.environ if env is None else env) == _start_settings(_ENVIRONMENT)
    return sys.platform == "linux" and same_start and not others


class Forked(subprocess.Popen):
    """A real child of this process, with its own arguments, folder, environment, streams, signals and exit code."""

    def _execute_child(self, command, _executable, _preexec, _close, _passed, cwd, env, _info, _flags, _shell, *rest):
        pipes = stdin, _, _, stdout, _, stderr = rest[:6]
        streams = [own if given == -1 else given for own, given in enumerate((stdin, stdout, stderr))]
        request = command[3:], Path(cwd or ".").absolute(), dict(os.environ if env is None else env)
        with _ONE_AT_A_TIME:
            server = _server()
            with _adopting_orphans():
                socket.send_fds(server, [pickle.dumps(request)], streams)
                self.pid = int(server.recv(32))
        self._child_created = True
        self._close_pipe_fds(*pipes)


@contextmanager
def _adopting_orphans():
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


@cache
def _server():
    """The socket to the server, which ends when that closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    libraries = f"{_LIBRARIES} {_MODEL_LIBRARIES if preload_models else ''}".split()
    with theirs:
        command = [sys.executable, "-m", __name__, *libraries]
        # Python sets up its streams for what they are at its start, and a command's output goes into a pipe.
        server = subprocess.Popen(
            command, stdin=theirs, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2], env=_ENVIRONMENT
        )
    atexit.register(lambda: (ours.close(), server.communicate()))
    return ours


def _serve(libraries):
    """Returns only in a fork: its request and its streams."""
    gc.disable()
    for library in libraries:
        import_module(library)
    gc.freeze()
    gc.enable()
    tests = socket.socket(fileno=os.dup(0))
    while True:
        request, streams, *_ = socket.recv_fds(tests, _LONGEST_REQUEST, 3)
        if not request:
            os._exit(0)
        if _fork_orphan(tests):
            tests.close()
            return pickle.loads(request), streams
        for stream in streams:
            os.close(stream)


def _fork_orphan(tests):
    """True in the new process. Its parent ends at once, so the tests adopt it; then they are told its id."""
    reading, writing = os.pipe()
    with FileIO(reading) as heard, FileIO(writing, "w") as told:
        if not (parent := os.fork()):
            if not (orphan := os.fork()):
                return True
            told.write(b"%d" % orphan)
            os._exit(0)
        os.waitpid(parent, 0)
        tests.send(heard.read(32))
    return False


def _become_command(request, streams):
    sys.argv[1:], cwd, environment = request
    for own, stream in enumerate(streams):
        os.dup2(stream, own)
        os.close(stream)
    os.chdir(cwd)
    sys.path.insert(0, str(cwd))
    os.environ.clear()
    os.environ.update(environment)
    sys.modules["numpy.random"].seed()
    if torch := sys.modules.get("torch"):
        torch.seed()
    try:
        runpy.run_module("missdiag", run_name="__main__", alter_sys=True)
    except SystemExit as leaving:
        if isinstance(leaving.code, int):
            _leave(leaving.code)
        raise


def _leave(code):
    """As Python leaves, but without taking thousands of modules apart, which is slower than most commands."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _become_command(*_serve(sys.argv[1:]))
