"""Real processes, killed, starved and made to share a file."""

import ctypes
import os
import random
import resource
import signal
import time
from functools import partial

import pytest

from missdiag_core.errors import MissDiagError
from missdiag_core.store.reader import Reader
from tests.support.processes import missdiag, started, wait_for
from tests.support.studies import all_results, view_of

SYSTEM = """
import os, time

def answer(question, sources, triples):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    with open(os.environ["DIARY"], "a") as diary:
        print(os.getpid(), time.time(), file=diary)
    return [triples[0][2]]
"""


class Job:
    def __init__(self, folder):
        (folder / "slow.py").write_text(SYSTEM)
        self.folder, self.diary = folder, folder / "diary"
        self.diary.touch()

    def arguments(self, db, *more):
        return (
            "run",
            "atlas:dev",
            "--limit",
            60,
            "--metric",
            "exact_f1",
            "--system",
            f"slow=python:{self.folder}/slow.py:answer",
            "--db",
            db,
            *more,
        )

    def environment(self, pause=0):
        return os.environ | {"DIARY": str(self.diary), "PAUSE": str(pause)}

    def start(self, db, pause, *more):
        # A test run that was started in the background would hand down its deafness to Ctrl-C.
        hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return started(*self.arguments(db, *more), env=self.environment(pause), preexec_fn=hearing)

    def finish(self, db, *more, **options):
        return missdiag(*self.arguments(db, *more), env=self.environment(), **options)

    def answered(self):
        """The process and the time of every answer so far."""
        return [(int(line.split()[0]), float(line.split()[1])) for line in self.diary.read_text().splitlines()]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("uninterrupted"))
    job.finish(db := job.folder / "r.duckdb")
    return all_results(db)


def graphs_stored(db):
    return Reader(db).rows("SELECT count(DISTINCT (instance_id, graph_key)) FROM answers")[0][0] if db.exists() else 0


def test_twenty_kills_lose_at_most_two_seconds_each(db, job, uninterrupted):
    draw, pause = random.Random(0), 0.05
    for attempt in range(20):
        answered, stored = len(job.answered()), graphs_stored(db)
        with job.start(db, pause) as process:
            if attempt % 4:
                wait_for(lambda before=answered: len(job.answered()) > before)
            time.sleep(draw.uniform(0, 3 if attempt % 4 else 1.5))
            process.kill()
        assert len(job.answered()) - answered - (graphs_stored(db) - stored) <= 2 / pause
    assert graphs_stored(db) > 0
    job.finish(db)
    assert all_results(db) == uninterrupted


def test_ctrl_c_keeps_finished_work_and_says_how_to_resume(db, job, uninterrupted):
    with job.start(db, 0.02) as process:
        wait_for(lambda: len(job.answered()) > 10)
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert process.returncode == 130
    assert "To resume, run:\n  missdiag run atlas:dev" in message
    assert graphs_stored(db) >= len(job.answered()) - 1
    job.finish(db)
    assert all_results(db) == uninterrupted


def test_readers_go_on_beside_a_sweep_and_a_second_sweep_is_refused(db, job, uninterrupted):
    with job.start(db, 0.02) as process:
        wait_for(job.answered)
        assert "another sweep is writing" in job.finish(db, expect=1).stderr
        seen = set()
        while process.poll() is None:
            try:
                seen.add(view_of(db).shared.sum())
            except MissDiagError as error:
                assert "no scored answers yet" in str(error)
    assert process.returncode == 0
    assert len(seen) > 1
    assert all_results(db) == uninterrupted


def test_a_full_disk_leaves_what_was_stored(db, job, uninterrupted):
    job.finish(db, "--limit", 5)
    before = all_results(db)
    full = job.finish(db, expect=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    assert "cannot be written" in full.stderr
    assert all_results(db) == before
    job.finish(db)
    assert all_results(db) == uninterrupted


def give_up_overriding_permissions():
    """Root ignores permissions unless it loses CAP_DAC_OVERRIDE, which prctl(PR_CAPBSET_DROP) takes from this child."""
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)


def test_a_read_only_folder_can_be_read_and_is_not_written(job, tmp_path):
    job.finish(db := tmp_path / "locked" / "r.duckdb", "--limit", 5)
    before = db.read_bytes()
    db.parent.chmod(0o555)
    assert "cannot be written" in job.finish(db, expect=1, preexec_fn=give_up_overriding_permissions).stderr
    assert "slow" in missdiag("profile", db, preexec_fn=give_up_overriding_permissions).stdout
    assert db.read_bytes() == before


def test_ray_redoes_a_killed_workers_batch_and_another_count_resumes(db, job, uninterrupted):
    with job.start(db, 0.01, "--workers", 2, "--limit", 40) as process:
        wait_for(lambda: len({worker for worker, _ in job.answered()}) == 2)
        os.kill(job.answered()[-1][0], signal.SIGKILL)
        assert process.wait(timeout=200) == 0, process.stderr.read()
    assert len({worker for worker, _ in job.answered()} - {process.pid}) == 3
    job.finish(db)
    assert all_results(db) == uninterrupted


def test_ray_gives_a_model_the_answers_of_one_process(tmp_path):
    for workers in (1, 2):
        arguments = "--limit", 3, "--metric", "exact_f1", "--system", "tog:google/flan-t5-small", "--workers", workers
        missdiag("run", "atlas:dev", *arguments, "--severity", 0.3, "--db", tmp_path / f"{workers}.duckdb")
    assert all_results(tmp_path / "1.duckdb") == all_results(tmp_path / "2.duckdb") != []
