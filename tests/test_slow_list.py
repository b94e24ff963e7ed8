import re

from tests.support.data import REPOSITORY


def test_the_list_of_slow_tests_names_only_what_exists():
    """Otherwise a slow test that is renamed would join `make test-quick` unnoticed."""
    files = list((REPOSITORY / "tests").rglob("test_*.py"))
    tests = {name for file in files for name in re.findall(r"def (test_\w+)", file.read_text(encoding="utf-8"))}
    listed = set(re.findall(r"^[^#\s].*", (REPOSITORY / "tests" / "slow.txt").read_text(), re.MULTILINE))
    assert not listed - tests - {file.name for file in files}
