"""Sets the encoder's threshold on half of the model-labelled answer pairs, and measures it on the other half."""

from pathlib import Path

import pandas as pd

from missdiag_core.scoring.semantic import by_rule
from precompute.sweep.judges import THRESHOLD, EncoderJudge

# Above the 0.95 that is promised, since other pairs will do a little worse.
_TUNING_PRECISION = 0.97


def judged_pairs() -> pd.DataFrame:
    pairs = pd.read_csv(Path(__file__).with_name("answer_pairs.csv"), dtype=str, keep_default_na=False)
    names = list(zip(pairs["predicted"], pairs["gold"], strict=True))
    return pairs.assign(
        same=pairs["same"] == "yes",
        held_out=pairs["half"] == "held out",
        rule=[by_rule(*pair) for pair in names],
        similarity=EncoderJudge().similarities(names),
    )


def tuned_threshold(pairs: pd.DataFrame) -> float:
    """The lowest hundredth down to which the tuning half keeps its precision."""
    tuning, hundredths = pairs[~pairs["held_out"]], 100
    while tuning.loc[accepted(tuning, (hundredths - 1) / 100), "same"].mean() >= _TUNING_PRECISION:
        hundredths -= 1
    return hundredths / 100


def accepted(pairs: pd.DataFrame, threshold: float) -> pd.Series:
    return pairs["rule"].where(pairs["rule"].notna(), pairs["similarity"] >= threshold).astype(bool)


def main() -> None:
    pairs = judged_pairs()
    threshold = tuned_threshold(pairs)
    print(f"{len(pairs)} pairs. The tuned threshold is {threshold}; the code has {THRESHOLD}.")
    held_out = pairs[pairs["held_out"]]
    parts = {"tuning": pairs[~pairs["held_out"]], "held out": held_out}
    parts["held out, left to the encoder"] = held_out[held_out["rule"].isna()]
    for name, part in parts.items():
        taken = accepted(part, threshold)
        right = (taken & part["same"]).sum()
        print(f"{name}: {len(part)} pairs, precision {right}/{taken.sum()}, recall {right}/{part['same'].sum()}")
        for row in part[taken & ~part["same"]].itertuples():
            print(f"  wrongly accepted: {row.predicted} / {row.gold} ({row.similarity:.3f})")


if __name__ == "__main__":
    main()
