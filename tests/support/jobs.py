"""A sweep in a process of its own, whose system notes each answer in a diary, the spot check's aside."""

import os

from tests.support.processes import missdiag, started

SYSTEM = """
import os, time, traceback

def answer(question, sources, triples):
    if all(frame.f_code.co_name != "spot_check" for frame, _ in traceback.walk_stack(None)):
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
        system = f"slow=python:{self.folder}/slow.py:answer"
        return "run", "atlas:dev", "--limit", 60, "--metric", "exact_f1", "--system", system, "--db", db, *more

    def environment(self, pause=0):
        return os.environ | {"DIARY": str(self.diary), "PAUSE": str(pause)}

    def start(self, db, pause, *more, **options):
        return started(*self.arguments(db, *more), env=self.environment(pause), **options)

    def finish(self, db, *more, **options):
        return missdiag(*self.arguments(db, *more), env=self.environment(), **options)

    def answered(self):
        """The process and the time of every answer so far."""
        return [(int(line.split()[0]), float(line.split()[1])) for line in self.diary.read_text().splitlines()]
