import gc
import os
import shutil
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from missdiag_core import user_modules
from tests.support import forking
from tests.support.data import FORMAT_1, REPOSITORY, row, write_rows
from tests.support.jobs import Job
from tests.support.processes import COMMAND
from tests.support.studies import all_results, sweep_atlas, unzipped

# A test run that was started in the background would hand down its deafness to Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


SLOW = {line for line in (REPOSITORY / "tests" / "slow.txt").read_text().splitlines() if line.startswith("test_")}
SLOW_FIXTURES = {"browser", "job"}
FIRST_FILES = {
    "test_nothing_lost",
    "test_ray",
    "test_sweep",
    "test_training",
    "test_commands",
    "test_trust",
    "test_extending",
}


def pytest_collection_modifyitems(items):
    """Marks the slow tests. Their files go first, so that no process is left alone with one at the end.

    The browser's come after `FIRST_FILES`, so that no page has to load while CI is still busy with the lint.
    """
    for item in items:
        if SLOW & {item.path.name, item.originalname} or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    browsing = {item.path for item in items if "browser" in item.fixturenames}
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path.stem not in FIRST_FILES, item.path not in browsing, item.path not in slow))


def pytest_collection_finish(session):
    forking.preload_models = "torch" in sys.modules and any(item.get_closest_marker("slow") for item in session.items)
    # Spares every later garbage collection the libraries' million objects.
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="module", autouse=True)
def _freeze_what_stays():
    """As above, for the libraries that a file's tests import late."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _keep_the_tests_imported():
    """A system that imports `tests.support` makes `tests` a user's package, which a later edit would unload."""
    yield
    for name in [name for name in user_modules._IMPORTED if name.partition(".")[0] == "tests"]:
        del user_modules._IMPORTED[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr[2]}"
    return report


@pytest.fixture
def db(tmp_path):
    return tmp_path / "results.duckdb"


@pytest.fixture
def data(tmp_path):
    return write_rows(tmp_path / "rivers.jsonl", map(row, range(3)))


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """Sixty atlas questions under five systems and all metrics. Tests must not change it."""
    return sweep_atlas(tmp_path_factory.mktemp("swept") / "swept.duckdb")


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture(scope="session")
def uninterrupted(tmp_path_factory):
    """From a new interpreter, so that it does not share its hash seed with the forks that it is compared to."""
    job = Job(tmp_path_factory.mktemp("uninterrupted"))
    job.finish(db := job.folder / "r.duckdb", program=COMMAND)
    return all_results(db)


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A format 1 results file, in a current folder that has the config, code and checkpoint that made it."""
    shutil.copytree(FORMAT_1, folder := tmp_path / "old")
    monkeypatch.chdir(folder)
    return unzipped(folder / "results.duckdb.gz", folder / "results.duckdb")
