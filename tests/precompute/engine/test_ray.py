"""Ray runs here only in a network namespace that has nothing but loopback."""

import os
import re
import shutil
import signal
import subprocess
from ipaddress import ip_address

import pytest

from tests.support.processes import COMMAND, missdiag, wait_for
from tests.support.studies import all_results

ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\),.*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')


@pytest.fixture(autouse=True)
def _needs_a_namespace():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")


def is_loopback(text):
    address = ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_ray_redoes_a_killed_workers_batch_and_keeps_to_loopback(db, job, uninterrupted, tmp_path):
    """The namespace stops whatever is sent, and the trace shows every attempt, of every process that Ray starts."""
    log = tmp_path / "trace"
    traced = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,bind,sendto,sendmsg,sendmmsg", "-o", log]
    with job.start(db, 0.01, "--workers", 2, "--limit", 40, program=[*ISOLATED, *traced, *COMMAND]) as process:
        wait_for(lambda: len({worker for worker, _ in job.answered()}) == 2)
        os.kill(job.answered()[-1][0], signal.SIGKILL)
        assert process.wait(timeout=200) == 0, process.stderr.read()
    assert len({worker for worker, _ in job.answered()}) == 3

    used = [(line, *found.groups()) for line in log.read_text().splitlines() if (found := ADDRESS.search(line))]
    assert any("bind(" in line for line, *_ in used)
    assert any("connect(" in line for line, *_ in used)
    # Port 53 is a name being looked up, which a resolver on loopback would pass on.
    assert [line for line, port, address in used if port == "53" or not is_loopback(address)] == []

    job.finish(db)
    assert all_results(db) == uninterrupted


def test_ray_gives_a_model_the_answers_of_one_process(tmp_path):
    # The first run also fetches the model, which the second could not.
    for workers, program in {1: None, 2: [*ISOLATED, *COMMAND]}.items():
        arguments = "--limit", 3, "--metric", "exact_f1", "--system", "tog:google/flan-t5-small", "--workers", workers
        db = tmp_path / f"{workers}.duckdb"
        missdiag("run", "atlas:dev", *arguments, "--severity", 0.3, "--db", db, program=program)
    assert all_results(tmp_path / "1.duckdb") == all_results(tmp_path / "2.duckdb") != []
