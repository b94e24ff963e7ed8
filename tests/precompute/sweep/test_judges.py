from benchmarks.semantic_threshold import accepted, judged_pairs, tuned_threshold
from missdiag_core.scoring.metrics import METRICS
from precompute.sweep.judges import THRESHOLD, EncoderJudge
from tests.support.data import row, write_rows
from tests.support.processes import missdiag
from tests.support.servers import completion, serving
from tests.support.studies import query, sweep


def test_the_threshold_is_the_tuned_one_and_keeps_its_precision_on_held_out_pairs():
    pairs = judged_pairs()
    assert tuned_threshold(pairs) == THRESHOLD
    held_out = pairs[pairs["held_out"]]
    assert held_out.loc[accepted(held_out, THRESHOLD), "same"].mean() >= 0.95


def test_the_encoder_is_not_asked_about_what_it_cannot_read():
    assert EncoderJudge().equivalent([("ᚠᚢᚦ ሰላም", "ᚨᚱᚲ ዓለም"), ("Oxford University", "University of Oxford")]) == [
        False,
        True,
    ]


def test_rescoring_asks_no_system_and_can_change_the_judge(db, tmp_path):
    semantic = "SELECT count(*), min(score) FROM outcomes NATURAL JOIN scores WHERE metric = 'semantic_f1'"
    sweep(db, write_rows(tmp_path / "d.jsonl", [row()]), [("german", lambda *_: ["Donau"])])
    missdiag("rescore", db)
    assert query(db, semantic) == [(13, 0)]
    with serving(lambda *_: completion("Yes.")) as address:
        missdiag("rescore", db, "--judge", "m", "--base-url", address)
    assert query(db, semantic) == [(13, 1)]
    assert query(db, "SELECT count(*) FROM outcomes NATURAL JOIN scores") == [(13 * len(METRICS),)]

    # The server has gone, so the judge cannot have been asked again.
    assert "--judge m --base-url" in missdiag("rescore", db).stderr
    assert "stays as it is" in missdiag("rescore", db, "--metric", "semantic_f1", expect=1).stderr
    assert query(db, semantic) == [(13, 1)]
    assert query(db, "SELECT judge ->> 'model' FROM datasets") == [("m",)]
    missdiag("rescore", db, "--judge", "encoder")
    assert query(db, semantic) == [(13, 0)]
