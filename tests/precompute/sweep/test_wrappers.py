"""A system may wrap another, whatever the shape of that."""

import pytest

import missdiag
from missdiag import MissDiagError
from precompute.systems import registry
from tests.support.processes import missdiag as command
from tests.support.servers import completion, serving
from tests.support.studies import query

SAID = "SELECT DISTINCT system, answers FROM predictions WHERE operator = 'complete' ORDER BY ALL"
CODE = """
def answer(question, sources, triples, last="Inn"):
    return f"Rhine, Danube, {last}"

class Index:
    def hide(self, triples): ...
    def restore(self, triples): ...
    def ask(self, question): return ["Sava", "Drava"]
"""


@pytest.fixture
def run(data, db, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(
        registry.kinds(), "first", registry.Kind("tests.toys.first_only:FirstOnly", "", registry.WRAPS, "")
    )
    (tmp_path / "mine.py").write_text(CODE)
    return lambda *specs, **settings: missdiag.run(
        missdiag.load(data), specs, db, metrics=["exact_f1"], settings=settings
    )


def test_functions_services_controls_and_wrappers_are_wrapped_alike(run, db):
    run("f=first:python:mine.py:answer", "s=first:python:mine.py:Index", "o=first:first:oracle")
    assert query(db, SAID) == [("f", ["Rhine"]), ("o", ["Danube"]), ("s", ["Sava"])]
    assert query(db, "SELECT family FROM systems ORDER BY system") == [("custom",), ("control",), ("custom",)]
    command("rescore", db, "--metric", "hits_any")
    assert query(db, SAID)[0] == ("f", ["Rhine"])
    assert query(db, "SELECT max(score) FROM results WHERE system = 'f'") == [(0,)]


def test_a_pipeline_is_wrapped_and_asked_nothing_again(run, db):
    with serving(lambda *_: completion("Rhine | Danube")) as url:
        run("d=direct:m", "f=first:direct:m", base_url=url)
    assert query(db, "SELECT DISTINCT system FROM spending") == [("d",)]
    assert query(db, SAID) == [("d", ["Rhine", "Danube"]), ("f", ["Rhine"])]


def test_each_layer_gets_its_own_settings_and_a_change_in_either_is_refused(run, db):
    spec = "f=first:python:mine.py:answer"
    run(spec, keep=3, last="Sava")
    assert query(db, SAID) == [("f", ["Rhine", "Danube", "Sava"])]
    run(spec, keep=3, last="Sava")
    for changed in ({"keep": 2, "last": "Sava"}, {"keep": 3, "last": "Inn"}):
        with pytest.raises(MissDiagError, match="was run with other settings"):
            run(spec, **changed)
    with pytest.raises(MissDiagError, match="was run with other settings: wrappers"):
        run("f=python:mine.py:answer", last="Sava")


def test_a_mistyped_inner_system_is_refused(run):
    with pytest.raises(MissDiagError, match="Did you mean 'hub'"):
        run("first:hubb")
