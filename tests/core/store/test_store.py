import shutil
import subprocess
import sys
from types import SimpleNamespace

import duckdb
import pytest

from missdiag_core.errors import MissDiagError
from missdiag_core.store import connection
from missdiag_core.store.codecs import pack_instance, unpack_instance
from missdiag_core.store.reader import Reader
from missdiag_core.store.writer import Writer
from tests.support.data import instance_of
from tests.support.studies import altered, sweep, view_of


def altering(sql):
    return lambda path: altered(path, sql)


DAMAGE = {
    "newer MissDiag": altering("UPDATE missdiag SET format_version = 99"),
    "not a MissDiag results file": altering("DROP TABLE missdiag"),
    "not a DuckDB database": lambda path: path.write_text("id,question\n1,Why?\n"),
    "cut off or damaged": lambda path: path.write_bytes(path.read_bytes()[:20_000]),
    "holds the macro": altering("CREATE MACRO list_position(a, b) AS 1"),
    "missing or was altered": altering("ALTER TABLE scores RENAME TO real; CREATE VIEW scores AS FROM real"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_file_that_cannot_be_trusted_is_refused_and_left_alone(swept, db, message):
    Reader(shutil.copy2(swept, db))
    DAMAGE[message](db)
    shutil.copystat(swept, db)
    before = db.read_bytes()
    for use in (view_of, lambda path: sweep(path, "atlas:dev", ["hub"], limit=1)):
        with pytest.raises(MissDiagError, match=f"results.duckdb.*{message}"):
            use(db)
    assert db.read_bytes() == before


def test_a_results_file_cannot_make_us_read_another_file(swept, db, tmp_path):
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    shutil.copy(swept, db)
    altering(f"CREATE OR REPLACE VIEW results AS FROM read_csv('{other}')")(db)
    assert view_of(db).included.any()
    with pytest.raises(MissDiagError, match="disabled"):
        Reader(db).rows("FROM results")


def test_a_kept_engine_reaches_no_file_but_its_own(swept, db):
    shutil.copy(swept, db)
    for sql in (f"ATTACH '{swept}' AS other (READ_ONLY)", "SET enable_external_access = true", "DELETE FROM scores"):
        Reader(swept).datasets(), Reader(db).datasets()
        with pytest.raises(MissDiagError, match=r"disabled|Cannot enable|Cannot change|read-only"):
            Reader(db).rows(sql)


def test_between_reads_the_file_is_free_and_a_change_or_a_new_file_is_seen(swept, db):
    reader = Reader(shutil.copy(swept, db))
    with reader.view("results") as batches:
        batches.read_next_batch()
    del batches
    rename = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(\"UPDATE datasets SET dataset = 'other'\")"
    assert reader.datasets() == ["atlas:dev"]
    subprocess.run([sys.executable, "-c", rename, db], check=True)
    assert reader.datasets() == ["other"]
    shutil.copy(swept, db.with_name("new")).replace(db)
    assert reader.datasets() == ["atlas:dev"]


def test_a_notebooks_own_connection_is_waited_for(swept, db):
    reader = Reader(shutil.copy(swept, db), patience=0)
    with duckdb.connect(db), pytest.raises(connection.Busy):
        reader.datasets()
    with reader.together():
        assert Reader(db).datasets() == reader.datasets() == ["atlas:dev"]


def test_a_second_writer_is_refused(db):
    with Writer(db), pytest.raises(MissDiagError, match="another sweep"), Writer(db):
        pass


def test_an_instance_survives_packing():
    instance = instance_of(labels={"Danube": "Donau"}, aliases={"Danube": ("Duna",)}, group="g", metadata={"a": "1"})
    assert unpack_instance(pack_instance(instance)) == instance


def test_a_lock_on_windows_is_waited_for_in_any_language(swept, monkeypatch):
    errors = [duckdb.IOException('IO Error: Cannot open file "r.duckdb": Der Prozess kann nicht zugreifen.')] * 2

    def attempt():
        if errors:
            raise errors.pop()
        return "open"

    with pytest.raises(duckdb.IOException):
        connection.when_free(swept, attempt, patience=5)
    monkeypatch.setattr(connection, "sys", SimpleNamespace(platform="win32"))
    assert connection.when_free(swept, attempt, patience=5) == "open"
