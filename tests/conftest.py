import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests.support.data import FORMAT_1
from tests.support.jobs import Job
from tests.support.studies import all_results, sweep_atlas, unzipped

# The networks under test are tiny, and more threads only wait for each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


SLOWEST_FILES = ("test_nothing_lost.py", "test_browser.py", "test_instance_browser.py", "test_presenting.py")


def pytest_collection_modifyitems(items):
    """These go first, so that no process is left alone with one of them at the end."""
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr[2]}"
    return report


@pytest.fixture
def db(tmp_path):
    return tmp_path / "results.duckdb"


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """Sixty atlas questions under five systems and all metrics. Tests must not change it."""
    return sweep_atlas(tmp_path_factory.mktemp("swept") / "swept.duckdb")


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture(scope="session")
def uninterrupted(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("uninterrupted"))
    job.finish(db := job.folder / "r.duckdb")
    return all_results(db)


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A format 1 results file, in a current folder that has the config, code and checkpoint that made it."""
    shutil.copytree(FORMAT_1, folder := tmp_path / "old")
    monkeypatch.chdir(folder)
    return unzipped(folder / "results.duckdb.gz", folder / "results.duckdb")
