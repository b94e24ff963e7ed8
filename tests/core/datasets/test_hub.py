import hashlib
import io
import os

import pandas as pd
import pytest

from missdiag_core.datasets.locate import KGQAGEN_REVISION
from tests.support.data import DANUBE, QUESTION
from tests.support.processes import missdiag
from tests.support.servers import refusal, serving


def parquet(split, triples):
    pd.DataFrame([{"id": split, "question": QUESTION, "answer": ["Danube"], "proof": triples}]).to_parquet(
        stream := io.BytesIO()
    )
    return stream.getvalue()


SPLITS = {"dev": DANUBE, "train": [("Vienna", "has", "Prater")], "test": [("Budapest", "has", "Buda")]}
FILES = {
    f"data/{split}-00000-of-00001.parquet": parquet(split, list(map(list, triples)))
    for split, triples in SPLITS.items()
}


def hub(request, _):
    if "/tree/" in request.path:
        return (
            200,
            {},
            [{"type": "file", "path": name, "size": len(content), "oid": "0"} for name, content in FILES.items()],
        )
    if content := next((content for name, content in FILES.items() if request.path.endswith(name)), None):
        return 200, {"X-Repo-Commit": KGQAGEN_REVISION, "ETag": hashlib.sha256(content).hexdigest()}, content
    return refusal(404, "no such file")


def validate(data, address, folder, expect=0):
    ours = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    return missdiag("validate", data, expect=expect, env=ours | {"HF_ENDPOINT": address, "HF_HOME": str(folder)})


@pytest.mark.parametrize(("data", "context"), [("kgqagen:dev", 2), ("hf:someone/rivers:dev", 0)])
def test_a_split_is_downloaded_and_a_benchmarks_others_are_its_background(tmp_path, data, context):
    with serving(hub) as address:
        report = validate(data, address, tmp_path).stdout
    assert "KGQAGen rows in Parquet" in report
    assert f"Context    {context} edges added" in report


def test_without_the_hub_the_message_says_to_pass_a_file(tmp_path):
    with serving(lambda *_: refusal(403, "closed")) as address:
        message = validate("kgqagen:dev", address, tmp_path, expect=1).stderr
    assert "cannot be reached" in message
    assert "pass the file" in message
