"""What `--explain` adds to a sweep. It is added to the finished run, so the sum pays for starting twice."""

from pathlib import Path

import typer

from benchmarks.measuring import MISSDIAG, measure


def main(data: Path, db: Path, background: list[Path] | None = None, model: str = "google/flan-t5-base") -> None:
    """`db` must be new, and is kept."""
    if db.exists():
        raise SystemExit(f"{db} exists, and a resumed run would time nothing.")
    command = [*MISSDIAG, "run", data, "--system", f"direct:{model}", "--severity", 0.3, "--db", db]
    command += [part for file in background or () for part in ("--background", file)]
    sweep, explaining = measure(command).seconds, measure([*command, "--explain"]).seconds
    print(f"sweep {sweep:.0f} s, explaining {explaining:.0f} s: together {1 + explaining / sweep:.2f} times the sweep")


if __name__ == "__main__":
    typer.run(main)
