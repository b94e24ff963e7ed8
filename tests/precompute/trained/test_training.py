import json
import shutil
from functools import cache

import pytest

from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from missdiag_core.viewer.case import Case
from missdiag_core.viewer.drawing import Drawing
from precompute.backends.encoder import TextEncoder
from precompute.contract import system_input
from precompute.systems.registry import parse_spec
from precompute.trained.checkpoint import Checkpoint
from precompute.trained.settings import SETTINGS
from precompute.trained.training import hold_out, train
from tests.support.data import instance_of, without
from tests.support.processes import missdiag
from tests.support.studies import sweep, view_of


@cache
def atlas(split, limit):
    return load_dataset(f"atlas:{split}", Protocol(limit=limit))


def trained(kind, folder):
    return train(kind, SETTINGS[kind](epochs=3), atlas("train", 120), atlas("dev", 20), folder)


@cache
def encoding(run, token_states=TextEncoder.token_states):
    """The networks read the same texts, so they share the encoder's work. Runs that are compared share none."""
    states = cache(token_states)
    return lambda encoder, texts: states(encoder, tuple(texts))


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    missdiag(
        "train", "rearev", "--train", "atlas:train", "--limit", 60, "--epochs", 1, "--set", "layers=1", "--out", folder
    )
    return folder


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_saved_checkpoint_scores_what_training_said_and_training_is_seeded(kind, tmp_path, db, monkeypatch):
    monkeypatch.setattr(TextEncoder, "token_states", encoding("first"))
    f1 = trained(kind, first := tmp_path / "first")
    monkeypatch.setattr(TextEncoder, "token_states", encoding("second"))
    trained(kind, second := tmp_path / "second")
    assert sorted(file.name for file in first.iterdir()) == ["model.json", "weights.safetensors"]
    assert Checkpoint.open(first, kind).weights_sha256 == Checkpoint.open(second, kind).weights_sha256
    sweep(db, "atlas:dev", [f"net={kind}:{first}"], limit=20, severities=(0.3,))
    view = view_of(db)
    assert view.complete.mean() == pytest.approx(f1)
    for panel in Drawing(Case.of(view, "dev-0001"), "net").data(["complete", "random"])["panels"]:
        assert sum(node["probability"] for node in panel["nodes"]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("keep_orphans", [True, False])
def test_an_orphan_can_be_named_only_if_orphans_are_kept(checkpoint, keep_orphans):
    system = parse_spec(f"rearev:{checkpoint}", {"keep_orphans": keep_orphans}).build()
    instance = instance_of([("Danube", "flows through", "Vienna"), ("Vienna", "twinned with", "Budapest")])
    removed = [position for position, edge in enumerate(instance.edges) if "Danube" in edge]
    assert (
        system.answer_batch([system_input(without(instance, removed), system.wants_nodes)])[0].answers
        == ["Danube"] * keep_orphans
    )


def edited(**changes):
    def edit(folder):
        described = json.loads((folder / "model.json").read_text())
        (folder / "model.json").write_text(json.dumps(described | changes))

    return edit


DAMAGE = {
    "is damaged, or is not the file": lambda folder: (folder / "weights.safetensors").write_bytes(b"x"),
    "model.json: is damaged": lambda folder: (folder / "model.json").write_text("{"),
    "Expected a folder made by": lambda folder: (folder / "model.json").unlink(),
    "format version 2": edited(format_version=2),
    "holds a nsm model": edited(kind="nsm"),
    "does not fit the network": edited(settings={"width": 7}),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_or_mismatched_folder_gets_a_clear_error(checkpoint, tmp_path, message):
    DAMAGE[message](folder := shutil.copytree(checkpoint, tmp_path / "copy"))
    with pytest.raises(MissDiagError, match=message):
        Checkpoint.open(folder, "rearev").network(384)


def test_training_overwrites_nothing(checkpoint):
    with pytest.raises(MissDiagError, match="is not empty"):
        trained("rearev", checkpoint)


def test_held_out_rows_share_no_group_with_the_rest():
    rows, held_out = hold_out(list(atlas("train", 200)), 0)
    assert len(rows) + len(held_out) == 200
    assert held_out
    assert not {row.group for row in rows} & {row.group for row in held_out}
