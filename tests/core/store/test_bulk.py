"""Many graphs, and many calls."""

import json
import os
import signal
from threading import Timer

import pytest

from missdiag_core.answers import FAILED
from missdiag_core.store import row_groups
from missdiag_core.store.connection import connect
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.managing import merge, remove, rename
from missdiag_core.store.reader import Reader
from missdiag_core.store.rows import GraphRow
from missdiag_core.store.writer import Writer
from precompute.backends.base import ModelInfo, Reply
from precompute.engine.cache import CallCache
from tests.support.studies import all_predictions, all_results, sweep, view_of


def test_large_graphs_stay_in_their_own_groups_and_no_filler_shows(db, data, tmp_path, monkeypatch):
    def stored(path):
        return all_results(path), all_predictions(path), view_of(path).study.instances["instance_id"].tolist()

    sweep(plain := tmp_path / "plain.duckdb", data, ["hub", "guess"])
    for size in ("_LARGE_PART_BYTES", "_LARGE_ROW_BYTES"):
        monkeypatch.setattr(row_groups, size, 0)
    for limit in (1, 2, 3):
        sweep(db, data, ["hub", "guess"], limit=limit)
    assert Reader(db).rows("SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('graphs')") == [(3,)]
    assert stored(db) == stored(plain)

    merge(merged := tmp_path / "merged.duckdb", [db, plain])
    assert stored(merged) == stored(plain)
    for path in (db, plain):
        rename(path, "renamed", Reader(path).dataset_named(None), None)
        remove(path, None, "guess")
    assert stored(db) == stored(plain)


def test_a_commit_is_due_early_once_much_is_queued(db, monkeypatch):
    monkeypatch.setattr("missdiag_core.store.writer.COMMIT_SECONDS", 3600)
    with Writer(db) as writer:
        writer.add("graphs", [GraphRow("d", "small", bytes(1000))], listed=10**6)
        assert not writer.due
        writer.add("graphs", [GraphRow("d", "large", bytes(30_000_000))], listed=10**6)
        assert writer.due
        writer.commit()
        assert not writer.due


def test_stored_replies_are_found_by_key_and_decoded_only_when_asked_for(db):
    model = ModelInfo("m", "openai")
    with Writer(db) as writer:
        store = DatasetStore(writer, "d")
        assert not store.has_replies_of(model.key) and "k1" not in CallCache(model, store).replies
        stored = {f"k{number}": json.dumps({"text": f"é{number}"}) for number in range(20, 0, -1)}
        stored |= {"failed": json.dumps({"status": FAILED}), "unasked": "no JSON"}
        for key, reply in stored.items():
            store.add_call(model.key, key, "prompt", reply, replacing=False)
        store.add_call("another model", "theirs", "prompt", "{}", replacing=False)
        writer.commit()
        assert store.has_replies_of(model.key) and dict(store.replies_of(model.key)) == stored

        cache = CallCache(model, store)
        assert cache.replies["k1"].text == "é1"
        assert not any(key in cache.replies for key in ("a", "k", "k100", "unasked2", "z", "theirs", "failed"))
        cache.keep("failed", Reply(text="at last"))
        writer.commit()
        assert CallCache(model, store).replies["failed"].text == "at last"
        assert len(store.replies_of(model.key)) == len(stored)


def test_ctrl_c_during_a_query_is_still_ctrl_c(db):
    with Writer(db), pytest.raises(KeyboardInterrupt), connect(db) as database:
        Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            database.execute("SELECT sum(hash(n)) FROM range(30000000) t(n)")
