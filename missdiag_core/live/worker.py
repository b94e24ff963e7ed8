"""A worker as its visitors see it: it takes their questions in turn, and is started again when it dies or hangs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from queue import SimpleQueue
from threading import Event, Lock, Thread

from missdiag_core.live.messages import Orders, Question, WorkerReply
from missdiag_core.live.process import Died, Process
from missdiag_core.notices import notify

_LOADING_SECONDS = 1800
_UNWANTED_SECONDS = 3
_REPLIES_KEPT = 500

WORKERS: dict[str, "Worker"] = {}
"""By system. Only the command that starts the dashboard fills it."""


@dataclass
class Job:
    question: Question
    wanted_at: float = 0
    reply: WorkerReply = field(default_factory=WorkerReply)
    done: Event = field(default_factory=Event)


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
                if time.monotonic() - job.wanted_at > _UNWANTED_SECONDS:
                    del self._jobs[job.question]
                    continue
            problem = "" if self._process and self._process.alive else self._start()
            lost = False
            if problem:
                job.reply = WorkerReply(problem=problem)
            else:
                job.reply, lost = self._put(job.question)
            job.done.set()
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
