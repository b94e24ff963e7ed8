import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.studies import sweep_atlas

# The networks under test are tiny, and more threads only wait for each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
