import hashlib
import io
import os
import re

import pandas as pd
import pytest

from missdiag_core.datasets.locate import KGQAGEN_REVISION
from tests.support.data import DANUBE, QUESTION, saved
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


def hub(request, _, files=FILES, revision=KGQAGEN_REVISION):
    if "/tree/" in request.path:
        return (
            200,
            {},
            [{"type": "file", "path": name, "size": len(content), "oid": "0"} for name, content in files.items()],
        )
    if content := next((content for name, content in files.items() if request.path.endswith(name)), None):
        return 200, {"X-Repo-Commit": revision, "ETag": hashlib.sha256(content).hexdigest()}, content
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


def test_rogs_splits_are_fetched_whole_at_a_pinned_revision_and_then_need_no_hub(tmp_path):
    def shard(number):
        fields = {"id": f"W-{number}", "question": QUESTION, "answer": ["Danube"], "q_entity": ["Vienna"]}
        return saved(pd.DataFrame([fields | {"graph": list(map(list, DANUBE))}]).to_parquet)

    files = {f"data/validation-0000{number}-of-00002-9ee8.parquet": shard(number) for number in range(2)}
    files["data/train-00000-of-00001-d810.parquet"] = b"never read"

    def rog(request, _):
        if not (asked := re.search(r"/rmanluo/RoG-(?:webqsp|cwq)/(?:tree|resolve)/([0-9a-f]{40})", request.path)):
            return refusal(404, "no such revision")
        return hub(request, _, files, asked[1])

    with serving(rog) as address:
        for name in "webqsp", "cwq":
            report = validate(f"{name}:dev", address, tmp_path).stdout
            assert "RoG rows in Parquet" in report and "Questions  2," in report
    with serving(lambda *_: refusal(403, "closed")) as address:
        assert validate("cwq:dev", address, tmp_path).stdout == report


def test_without_the_hub_the_message_says_to_pass_a_file(tmp_path):
    with serving(lambda *_: refusal(403, "closed")) as address:
        message = validate("kgqagen:dev", address, tmp_path, expect=1).stderr
    assert "cannot be reached" in message
    assert "pass the file" in message
