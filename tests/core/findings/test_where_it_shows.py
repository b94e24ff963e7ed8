"""A list rests on means over draws and systems. Each of its questions opens on an answer that shows what it says."""

import pytest

from missdiag_core.findings.causes import CAUSES, cause_codes
from missdiag_core.findings.instances import Focus, instances_behind, where_it_shows
from missdiag_core.findings.outcomes.reactions import WRONG_NODE
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from missdiag_core.viewer.case import Case
from tests.support.data import REPOSITORY
from tests.support.studies import unzipped

RANDOM = 0


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    db = unzipped(REPOSITORY / "data/demo/results.duckdb.gz", tmp_path_factory.mktemp("shows") / "r.duckdb")
    return choose_view(open_study(db, "atlas:dev"))


def opened(view, focus):
    """For each question of the list: the draw, the system's row, the question's row, and the operator's column."""
    ids = view.study.instances["instance_id"].tolist()
    for name in instances_behind(view, focus)["instance_id"]:
        system, draw = where_it_shows(view, focus, name, focus.systems[0])
        yield draw, view.systems.index(system), ids.index(name), RANDOM


@pytest.mark.parametrize("more", [{}, {"versus": "ReaRev"}, {"also": "PoG"}, {"cause": "answer_removed"}])
@pytest.mark.parametrize("systems", [("NSM",), ("NuTrea", "ToG", "NSM")])
def test_a_loss_is_shown_as_one(view, systems, more):
    places = list(opened(view, Focus(systems, "random", "loss", **more)))
    assert any(draw for draw, *_ in places)
    for draw, *place in places:
        assert view.draw_delta[draw, *place] > 0
        assert "cause" not in more or CAUSES[cause_codes(view, draw)[*place]] == "answer_removed"


def test_a_plain_list_keeps_its_system_and_leaves_draw_0_only_for_a_reason(view):
    for draw, *place in opened(view, Focus(("NSM", "ToG"), "random")):
        mean, deltas = view.delta[*place].round(9), view.draw_delta[:, *place]
        assert view.systems[place[0]] == "NSM"
        assert mean * deltas[draw] > 0 or not mean
        assert not draw or mean * deltas[0] <= 0


def test_a_share_or_a_reaction_is_shown_on_a_draw_that_has_it(view):
    wrong = view.draw_shares("wrong").perturbed
    assert all(wrong[place] > 0 for place in opened(view, Focus(("NSM",), "random", part="wrong")))
    places = list(opened(view, Focus(("NSM",), "random", part=WRONG_NODE)))
    assert any(draw for draw, *_ in places)
    for place in places:
        case = Case.of(view, view.study.instances.at[place[2], "instance_id"], place[0])
        assert wrong[place] > 0
        assert not case.conditions["random"].answer_present
    # A link can also name a question that has none of what its list asks for.
    for more in ({"part": "still_right"}, {"part": "found"}, {"exit": "budget"}):
        assert where_it_shows(view, Focus(("oracle",), "source_context", **more), "dev-0002", "oracle") == ("oracle", 0)
