"""A worker as its visitors see it: it takes their questions in turn, and is started again when it dies or hangs."""

import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread

from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import GRACE_SECONDS, Orders, Question, WorkerReply, as_line
from missdiag_core.notices import notify

_LOADING_SECONDS = 1800
_UNWANTED_SECONDS = 3
_REPLIES_KEPT = 500

WORKERS: dict[str, "Worker"] = {}
"""By system. Only the command that starts the dashboard fills it."""
_POLL_SECONDS = 0.1


class Died(MissDiagError):
    """The worker ended without being told to."""


class Process:
    def __init__(self, command: Sequence[str]) -> None:
        # In a session of its own, so that Ctrl-C reaches it only as our SIGTERM.
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._lines = SimpleQueue[bytes]()
        Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, message: Orders | Question, seconds: float) -> WorkerReply:
        """Raises `Died`, or `TimeoutError` if no reply comes within `seconds`."""
        # From a thread, since a frozen worker would block a long line for ever.
        Thread(target=self._send, args=[as_line(message)], daemon=True).start()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            # Its own children may keep the pipe open, so the end of that would not tell.
            was_alive = self.alive
            with suppress(Empty):
                return WorkerReply.of(self._lines.get(timeout=_POLL_SECONDS))
            if not was_alive:
                status = self._child.returncode
                raise Died(f"was ended by signal {-status}" if status < 0 else f"ended with status {status}")
        raise TimeoutError

    def stop(self) -> None:
        """SIGTERM first, so that a system can undo what it was in the middle of."""
        self._child.terminate()
        try:
            self._child.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def _send(self, line: bytes) -> None:
        assert self._child.stdin
        with suppress(OSError):
            self._child.stdin.write(line)
            self._child.stdin.flush()

    def _listen(self) -> None:
        assert self._child.stdout
        with self._child.stdout as lines:
            for line in lines:
                # Anything else was printed before the worker took this pipe for itself, or cut off by its end.
                if line.startswith(b"{") and line.endswith(b"}\n"):
                    self._lines.put(line)


@dataclass
class Job:
    question: Question
    wanted_at: float = 0
    reply: WorkerReply = field(default_factory=WorkerReply)
    done: Event = field(default_factory=Event)
    listeners: dict[str, Callable[[WorkerReply], None]] = field(default_factory=dict)


class Worker:
    def __init__(self, command: Sequence[str], orders: Orders) -> None:
        """Starts `command`, and gives it `orders`."""
        self._command, self._orders = command, orders
        self._process: Process | None = None
        self._closed = False
        self._lock = Lock()
        self._jobs: dict[Question, Job] = {}
        self._queue = SimpleQueue[Job]()
        self.loading, self.timeout = True, orders.timeout
        Thread(target=self._serve, daemon=True).start()

    def ask(self, question: Question) -> Job:
        """The same job for the same question. Keep asking until it is done, or it loses its place in the queue."""
        with self._lock:
            if question not in self._jobs:
                done = [each for each, job in self._jobs.items() if job.done.is_set()]
                for old in done[:-_REPLIES_KEPT]:
                    del self._jobs[old]
                self._jobs[question] = Job(question)
                self._queue.put(self._jobs[question])
            self._jobs[question].wanted_at = time.monotonic()
            return self._jobs[question]

    def tell(self, question: Question, name: str, listener: Callable[[WorkerReply], None]) -> None:
        """Calls `listener` with the reply, even if nobody asks any more. It replaces an earlier one of that name."""
        job = self.ask(question)
        with self._lock:
            if not job.done.is_set():
                job.listeners[name] = listener
                return
        listener(job.reply)

    def forget(self, question: Question) -> None:
        """Drops a reply, so that the question can be asked again."""
        with self._lock:
            if (job := self._jobs.get(question)) and job.done.is_set():
                del self._jobs[question]

    def close(self) -> None:
        """Ends the process for good."""
        with self._lock:
            self._closed, process = True, self._process
        if process:
            process.stop()

    def _serve(self) -> None:
        self._start()
        while True:
            job = self._queue.get()
            with self._lock:
                # Whoever clicks through several edges waits for the last graph only.
                if not job.listeners and time.monotonic() - job.wanted_at > _UNWANTED_SECONDS:
                    del self._jobs[job.question]
                    continue
            problem = "" if self._process and self._process.alive else self._start()
            lost = False
            if problem:
                job.reply = WorkerReply(problem=problem)
            else:
                job.reply, lost = self._put(job.question)
            with self._lock:
                job.done.set()
            for listener in job.listeners.values():
                listener(job.reply)
            if lost:
                self._start()

    def _put(self, question: Question) -> tuple[WorkerReply, bool]:
        """The reply, and whether the process was lost over it."""
        assert self._process
        try:
            return self._process.ask(question, self.timeout), False
        except Died as end:
            what = str(end)
        except TimeoutError:
            what = f"gave no answer within {self.timeout:g} s (--live-timeout)"
        return WorkerReply(problem=self._report(f"The worker of {question.system} {what}, and is started again.")), True

    def _start(self) -> str:
        """Replaces the process. Returns why that failed, if it did."""
        self.loading = True
        try:
            if self._process:
                self._process.stop()
            with self._lock:
                if self._closed:
                    return "The dashboard is closing."
                self._process = Process(self._command)
            problem = self._process.ask(self._orders, _LOADING_SECONDS).problem
        except TimeoutError:
            problem = f"Its worker was still loading after {_LOADING_SECONDS // 60} minutes."
        except Died as end:
            problem = f"Its worker {end} while loading."
        except OSError as error:
            problem = f"Its worker cannot be started: {error.strerror}."
        finally:
            self.loading = False
        if problem and self._process:
            self._process.stop()
        return problem and self._report(f"{self._orders.systems[0]} is not live. {problem}")

    def _report(self, problem: str) -> str:
        if not self._closed:
            notify(problem)
        return problem
