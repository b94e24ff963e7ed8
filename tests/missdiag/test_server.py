import subprocess
import sys

CHILD = """
import sys, time
from missdiag.server import leave_with_parent
leave_with_parent(first=lambda: print('tidied', flush=True))
print(repr(sys.stdin.read()), flush=True)
time.sleep(60)
"""


def test_the_server_leaves_with_its_parent_and_keeps_no_read_pending_on_standard_input():
    with subprocess.Popen([sys.executable, "-c", CHILD], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline().strip() == b"''"
        assert child.poll() is None
        child.stdin.close()
        assert child.wait(20) == 0
        assert child.stdout.read().strip() == b"tidied"
