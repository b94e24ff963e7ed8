"""Fetching a model with the real client, from a stand-in for the hub."""

from contextlib import contextmanager

import pytest
from huggingface_hub import constants, hf_hub_download

from missdiag_core.errors import MissDiagError
from precompute.backends.hub import fetch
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


def mirror(files, missing=()):
    """It has a model's description and its files, but no listing of a commit's tree."""

    def respond(request, _):
        if "/resolve/" in request.path:
            file = request.path.rpartition("/")[2]
            headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{file.encode().hex()}"'}
            return NOT_FOUND if file in missing else (200, headers, file.encode())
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
