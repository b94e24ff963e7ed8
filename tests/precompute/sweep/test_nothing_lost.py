"""Real processes, killed, starved and made to share a file."""

import ctypes
import os
import random
import resource
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from missdiag_core.errors import MissDiagError
from missdiag_core.store.reader import Reader
from missdiag_core.store.schema import FORMAT_VERSION
from tests.support.data import FORMAT_1_DEMO, FORMAT_2
from tests.support.processes import COMMAND, missdiag, started, wait_for
from tests.support.studies import all_results, format_of, query, unzipped, view_of


def graphs_stored(db):
    return Reader(db).rows("SELECT count(*) FROM answers")[0][0] if db.exists() else 0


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
    job.finish(db, program=COMMAND)
    assert all_results(db) == uninterrupted


def test_ctrl_c_keeps_finished_work_and_says_how_to_resume(db, job, uninterrupted):
    with job.start(db, 0.02) as process:
        wait_for(lambda: len(job.answered()) > 10)
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert process.returncode == 130
    assert "To resume, run the same command again." in message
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


@pytest.mark.parametrize(
    ("released", "version", "protocol", "delays"),
    [
        (FORMAT_1_DEMO, 1, ["--limit", 100], (0, 0.2, 0.5, 1)),
        (FORMAT_2 / "results.duckdb.gz", 2, ["--limit", 6, "--severity", 0.3], (0, 0.1, 0.3)),
    ],
)
def test_kills_during_a_migration_lose_nothing(db, released, version, protocol, delays):
    def results():
        """Less the draw, which the view of a released format lacks."""
        return [row[:-1] for row in all_results(db)]

    unzipped(released, db)
    before = results()
    original, draft = db.read_bytes(), db.with_name(f".{db.name}.draft")
    command = "run", "atlas:dev", *protocol, "--metric", "exact_f1", "--system", "hub", "--db", db
    formats = []
    for delay in delays:
        db.write_bytes(original)
        for left_over in db.parent.glob(f"*{db.name}.*"):
            left_over.unlink()
        with started(*command) as process:
            wait_for(draft.exists)
            time.sleep(delay)
            process.kill()
        formats.append(format_of(db))
        assert results() == before
    assert version in formats

    db.with_name(f"{db.name}.wal").unlink(missing_ok=True)
    db.write_bytes(original)
    draft.write_bytes(b"half a draft")
    missdiag(*command)
    assert (format_of(db), results(), draft.exists()) == (FORMAT_VERSION, before, False)


@pytest.mark.parametrize("checked_first", [True, False])
def test_a_full_disk_during_a_migration_leaves_the_file_as_it_was(old, checked_first):
    before = old.read_bytes()
    unchecked = "from missdiag_core.store import connection; connection.require_room = lambda *_, **__: None; "
    program = [sys.executable, "-c", f"{'' if checked_first else unchecked}from missdiag.cli import main; main()"]
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (300_000, 300_000))
    done = missdiag("rescore", old, "--metric", "recall", expect=1, preexec_fn=limit, program=program)
    assert "cannot be written" in done.stderr
    assert old.read_bytes() == before
    assert not list(old.parent.glob("*.draft*"))


def test_a_killed_format_1_sweep_keeps_what_was_in_its_log(old):
    crash = (
        "import duckdb, os; connection = duckdb.connect('results.duckdb'); "
        "connection.execute(\"UPDATE scores SET score = 0.125 WHERE operator = 'random'\"); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash], check=True)
    assert Path("results.duckdb.wal").exists()
    before = query(old, "SELECT * EXCLUDE (system) FROM results ORDER BY ALL")
    missdiag("results", "rename", old, "other", "--dataset", "bare", "--system", "hub")
    assert query(old, "SELECT * EXCLUDE (system, draw) FROM results ORDER BY ALL") == before
    assert query(old, "SELECT DISTINCT score FROM results WHERE operator = 'random'") == [(0.125,)]


def test_a_read_only_format_1_file_is_read_and_never_replaced(old):
    old.chmod(0o444)
    before, options = old.read_bytes(), {"preexec_fn": give_up_overriding_permissions}
    assert "hub" in missdiag("profile", old, "--dataset", "bare", **options).stdout
    missdiag("results", "export", old, "--out", "all.jsonl", **options)
    assert "read-only" in missdiag("rescore", old, "--metric", "recall", expect=1, **options).stderr
    assert old.read_bytes() == before


def test_ctrl_c_during_a_fresh_run_keeps_the_old_answers_and_the_new_work(db, job, uninterrupted):
    job.finish(db)
    graphs = len(job.answered())
    with job.start(db, 0.02, "--fresh") as process:
        wait_for(lambda: len(job.answered()) > graphs + 10)
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert "To resume, run the same command with --no-fresh at its end." in message
    assert all_results(db) == uninterrupted
    assert "going on with the fresh answers" in job.finish(db, "--fresh", "--no-fresh").stderr
    assert 2 * graphs <= len(job.answered()) <= 2 * graphs + 1
    assert all_results(db) == uninterrupted
    assert not list(db.parent.glob("*.fresh-????????"))
