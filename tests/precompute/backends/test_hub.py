"""Fetching a model with the real client, from a stand-in for the hub."""

import json
from contextlib import contextmanager

import pytest
from huggingface_hub import constants, hf_hub_download

import missdiag
from missdiag_core.errors import MissDiagError
from precompute.backends.hub import fetch
from precompute.sweep.config import SweepConfig
from tests.support.servers import serving

NAME, COMMIT = "some/model", "c0ffee00" * 5
NEEDED = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
NOT_FOUND = 404, {}, {"error": "not found"}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    @contextmanager
    def hub(respond):
        with serving(respond) as address:
            monkeypatch.setattr(constants, "ENDPOINT", address)
            monkeypatch.setattr(
                constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
            )
            yield

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    return hub


def mirror(files, missing=(), config=None):
    """It has a model's description and its files, but no listing of a commit's tree."""

    def respond(request, _):
        if "/resolve/" in request.path:
            file = request.path.rpartition("/")[2]
            headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{file.encode().hex()}"'}
            content = json.dumps(config) if config and file == "config.json" else file
            return NOT_FOUND if file in missing else (200, headers, content.encode())
        if "/tree/" in request.path:
            return NOT_FOUND
        return 200, {}, {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}

    return respond


@pytest.mark.parametrize("cached", [[], ["tokenizer.json"]])
def test_a_mirror_that_lists_no_tree_gives_the_model_which_then_needs_no_network(hub, cached):
    with hub(mirror([*NEEDED, "pytorch_model.bin"])):
        for file in cached:
            hf_hub_download(NAME, file)
        folder = fetch(NAME, None)
    assert folder.name == COMMIT
    assert {file.name: file.read_text() for file in folder.iterdir()} == {file: file for file in NEEDED}
    assert fetch(NAME, None) == fetch(NAME, COMMIT) == folder


def test_a_download_that_failed_is_not_taken_for_the_model(hub):
    with hub(mirror(NEEDED, missing=["tokenizer_config.json"])):
        for _ in range(2):
            with pytest.raises(MissDiagError, match="cannot be fetched"):
                fetch(NAME, None)
    with hub(mirror(NEEDED)):
        assert (fetch(NAME, None) / "tokenizer_config.json").exists()


def test_a_model_without_safetensors_says_so(hub):
    files = ["config.json", "tokenizer.json", "pytorch_model.bin"]
    with hub(mirror(files)), pytest.raises(MissDiagError, match="no safetensors weights"):
        fetch(NAME, None)


@pytest.mark.parametrize(("status", "headers"), [(401, {"X-Error-Code": "GatedRepo"}), (401, {}), (403, {})])
def test_a_gated_model_says_to_log_in(hub, status, headers):
    refusing = hub(lambda *_: (status, headers, {"error": "restricted"}))
    with refusing, pytest.raises(MissDiagError, match="hf auth login"):
        fetch(NAME, None)


def test_tekken_is_a_tokenizer(hub):
    with hub(mirror(["config.json", "model.safetensors", "tekken.json"])):
        assert (fetch(NAME, None) / "tekken.json").exists()


@pytest.mark.parametrize("in_python", [False, True])
@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"quantization_config": {"quant_method": "gptq", "bits": 4}}, "pip install gptqmodel optimum"),
        ({"quantization_config": {"quant_method": "modelopt"}}, "modelopt"),
        ({"model_type": "tomorrow"}, "pip install --upgrade transformers"),
        ("import a_package_that_is_absent", "a_package_that_is_absent"),
    ],
)
def test_the_last_systems_needs_are_checked_before_the_first_is_fetched(
    hub, tmp_path, data, db, last, message, in_python
):
    (folder := tmp_path / "last").mkdir()
    if isinstance(last, str):
        (folder / "own.py").write_text(last)
    else:
        (folder / "config.json").write_text(json.dumps({"model_type": "llama"} | last))
    systems = [f"direct:{NAME}", f"python:{folder}/own.py:answer" if isinstance(last, str) else f"tog:{folder}"]
    respond, asked = mirror(NEEDED, config={"model_type": "llama"}), set()

    def watched(request, body):
        asked.add(request.path)
        return respond(request, body)

    with hub(watched), pytest.raises(MissDiagError, match=message):
        if in_python:
            missdiag.run(missdiag.load(data), systems, db=db)
        else:
            SweepConfig(data=str(data), db=str(db), system=[{"spec": each} for each in systems]).sweep("here")
    assert {path.rpartition("/")[2] for path in asked if "/resolve/" in path} == {"config.json"}
