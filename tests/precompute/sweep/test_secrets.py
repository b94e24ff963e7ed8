"""No password reaches a results file, and no change of a setting is missed for that."""

import json
import os
from contextlib import suppress
from urllib.parse import urlencode

import pytest

import missdiag as api
from missdiag.commands.options import pairs
from missdiag_core.errors import MissDiagError
from missdiag_core.secrets import Secrets
from missdiag_core.settings import Settings
from missdiag_core.store import managing
from missdiag_core.store.schema import TABLES
from precompute.sweep.config import SweepConfig
from precompute.systems.registry import parse_spec
from tests.support.servers import completion, refusal, serving
from tests.support.studies import query, sweep

SOURCE = """
import os
from typing import Literal

class Chatty:
    def __init__(self, mode: Literal["first", "last"] = "first", rerank_pass=1, uri="", **others):
        self.given = {"uri": uri, **others}
        self.at = (0 if mode == "first" else -1) + ("index_key=second" in uri)

    def identity(self):
        return self.given

    def __call__(self, question, sources, triples):
        if len(triples) == 3:
            raise OSError(f"{self.given} at /ask?key=fromthequery1&x=alsothequery with {os.environ.get('MY_TOKEN')}")
        return {"answers": [triples[self.at][2]], "notes": self.given, "text": f"Asked {self.given['uri']}"}
"""
PASSWORDS = {
    "PGPASSWORD": "{}",
    "dbpassword": "{}",
    "neo4j_pw": "{}",
    "password2": "{}",
    "auth": '["neo4j", "{}"]',
    "uri": "postgres://me:a/{}@host/db?sslmode=off",
    "index": "https://{}@host/",
    "dsn": "host=db password={}",
    "options": '{{"headers": {{"X-Api-Key": "{}"}}}}',
}


def everything_in(db):
    return repr([query(db, f"FROM {table}") for table in TABLES]) + db.read_bytes().decode("latin-1")


@pytest.fixture
def run(db, data, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    system = [{"spec": f"m=python:{tmp_path}/mine.py:Chatty"}]

    def run(db=db, **settings):
        config = SweepConfig(data=str(data), db=str(db), system=system, metrics=("exact_f1",))
        return config.sweep("Options", settings).run(db)

    return run


def test_no_password_is_stored_under_any_name_and_a_new_one_resumes(run, db, monkeypatch, caplog):
    monkeypatch.setenv("MY_TOKEN", "fromtheenvironment")
    others = {"geheim": "swordfish", "code": "48291377", "mode": "last"}
    for word in ("hunter2-", "rotated-"):
        assert run(**{name: form.format(f"{word}{name}") for name, form in PASSWORDS.items()}, **others) > 0
    assert "is taken for a new password" in caplog.text
    stored = everything_in(db)
    for secret in ("hunter2", "rotated", "swordfish", "48291377", "thequery", "fromtheenvironment"):
        assert secret not in stored
    assert (
        "OSError" in stored
        and json.loads(query(db, "SELECT settings FROM systems")[0][0])["keywords"]["mode"] == "last"
    )


@pytest.mark.parametrize(
    ("name", "before", "after", "refusal"),
    [
        ("rerank_pass", "1", "5", "'rerank_pass': 1.*'rerank_pass': 5"),
        ("uri", "http://host/?index_key=v1", "http://host/?index_key=v2", "other settings"),
        ("uri", "http://me:secret1@one/", "http://me:secret1@other/", "other settings"),
        ("prompt", "Be brief.", "Be briefer.", "other settings"),
        ("uri", "http://host/?index_key=first", "http://host/?index_key=second", "has changed.*new value of uri"),
    ],
)
def test_a_change_of_a_setting_is_refused_whatever_it_is_called(run, name, before, after, refusal):
    run(**{name: before})
    run(**{name: before})
    with pytest.raises(MissDiagError, match=refusal):
        run(**{name: after})


def test_digests_are_salted_and_still_let_parts_of_a_run_be_merged(run, tmp_path):
    assert Secrets(salt="one").concealed("word") != Secrets(salt="other").concealed("word")
    files = [tmp_path / f"{name}.duckdb" for name in "abc"]
    for file, password in zip(files, ("same-one", "same-one", "another"), strict=True):
        run(file, password=password, prompt="Be brief.")
    managing.merge(tmp_path / "all.duckdb", files[:2])
    with pytest.raises(MissDiagError, match="resume its run in each file first"):
        managing.merge(tmp_path / "all.duckdb", files[2:])


def test_a_key_in_extra_body_is_sent_and_never_stored(db, data):
    sent = set()

    def respond(_, body):
        sent.add(body["api_key"])
        return completion("Danube") if "Austria" in str(body) else refusal(500, f"Bad request: {body['api_key']}")

    with serving(respond) as address:
        for key in ("hunter2-one", "hunter2-two"):
            body = {"api_key": key, "tenant": "swordfish", "reasoning_effort": "low"}
            sweep(db, data, [parse_spec("direct:m", {"base_url": address, "extra_body": body, "retries": 0})])
    assert sent == {"hunter2-one", "hunter2-two"}
    stored = everything_in(db)
    assert "hunter2" not in stored and "swordfish" not in stored and '"reasoning_effort": "low"' in stored


def careless(question, sources, triples, token="", password="in-the-code"):
    if len(triples) == 3:
        raise OSError(f"{password} {os.environ['NEO4J_AUTH'].split('/')} {urlencode({'t': token})}")
    return [f"401 for {token} and {os.environ['MY_TOKEN']}", "https://example.org/@name", "1000000"]


def test_a_credential_goes_from_answers_and_from_errors_however_it_came_and_nothing_else_does(db, data, monkeypatch):
    for name, value in {"NEO4J_AUTH": "neo4j/swordfish", "MY_TOKEN": "env-12345", "MAX_TOKEN": "100000"}.items():
        monkeypatch.setenv(name, value)
    with suppress(MissDiagError):
        api.run(api.load(data), {"mine": careless}, db, metrics="exact_f1", settings={"token": "a b&hunter2"})
    stored = everything_in(db)
    assert "OSError" in stored and not any(each in stored for each in ("in-the-code", "swordfish", "env-1", "hunter2"))
    assert query(db, "SELECT DISTINCT answers FROM answers") == [
        (["401 for *** and ***", "https://example.org/@name", "1000000"],)
    ]


class Unreachable:
    def __init__(self, password, early=False):
        self.error = OSError(f"cannot log in with {password}")
        if early:
            raise self.error

    def identity(self):
        raise self.error

    def __call__(self, question, sources, triples):
        return []


@pytest.mark.parametrize("early", [True, False])
def test_an_error_before_any_answer_shows_no_password(db, data, early):
    with pytest.raises(MissDiagError, match=r"raised OSError\('cannot log in with \*\*\*'\)"):
        api.run(api.load(data), {"mine": Unreachable}, db, settings={"password": "hunter2", "early": early})


def test_a_mistyped_setting_is_not_repeated(caplog):
    with pytest.raises(MissDiagError, match="--set password…: write it"):
        pairs("--set", ["password:hunter2"], "a=1")
    assert pairs("--set", ["password=old", "password=hunter2"], "a=1") == {"password": "hunter2"}
    assert "several values" in caplog.text and "hunter2" not in caplog.text


class Login(Settings):
    pw: str = ""
    index: str = ""


class PlugIn(api.System):
    settings_type = Login

    def answer_batch(self, inputs):
        return [["Danube"]] * len(inputs)


def test_a_plug_ins_settings_are_kept_out_too(db, data):
    def run(**settings):
        api.run(api.load(data), {"mine": PlugIn}, db, metrics="exact_f1", settings=settings)

    run(pw="hunter2-one", index="swordfish")
    run(pw="hunter2-two", index="swordfish")
    assert "hunter2" not in everything_in(db) and "swordfish" not in everything_in(db)
    with pytest.raises(MissDiagError, match="index was"):
        run(pw="hunter2-two", index="another")
