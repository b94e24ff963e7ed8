"""What `validate` and `run` say when answers are not in their graphs."""

from missdiag_core.datasets.load import load_dataset, read_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.summary import summarise
from tests.support.data import row, write_rows


def asked_of(tmp_path, facts, answers, **protocol):
    (graph := tmp_path / "g.tsv").write_text("".join("\t".join(fact) + "\n" for fact in facts))
    data = write_rows(tmp_path / "q.jsonl", [{"id": 1, "question": "Who plays for Ansa?", "answers": answers}])
    return str(data), Protocol(kg=str(graph), hops=2, **protocol)


def test_the_cap_is_reported_and_can_be_raised(tmp_path, notices):
    players = [f"player {number}" for number in range(130)]
    facts = [("Ansa", "team", "Rovers"), *((player, "plays for", "Rovers") for player in players)]
    capped = load_dataset(*asked_of(tmp_path, facts, players))
    assert "cut off 31 of 130 gold answers" in notices[0] and "--max-degree" in notices[0]
    text = summarise(read_dataset(*asked_of(tmp_path, facts, players, max_degree=1)))
    assert "129 gold answers, such as 'player 0', are cut off" in text and "Spell" not in text

    notices.clear()
    whole = load_dataset(*asked_of(tmp_path, facts, players, max_degree=131))
    assert (len(next(iter(whole)).answer_nodes), notices) == (130, [])
    assert whole.identity == capped.identity | {"max_degree": 131}
    assert load_dataset(*asked_of(tmp_path, facts, players, max_degree=100)).identity == capped.identity


def test_validate_shows_the_first_triples_and_why_answers_are_missing(tmp_path):
    facts = [("Ansa", "team", "Rovers"), ("ROVERS", "player", "Mirela"), ("Rövers", "founded", "1900")]
    text = summarise(read_dataset(*asked_of(tmp_path, facts, ["Mirela", "Ilo"])))
    assert "(Ansa, team, Rovers)\n" in text and "3 triples and 6 nodes" in text
    assert "separate nodes: 'ROVERS', 'Rovers', 'Rövers'" in text
    assert "'Mirela', is in the graph, but not within 2 hops" in text
    assert "'Ilo', is not in the graph" in text


def test_few_aligned_answers_bring_a_warning(tmp_path, notices):
    rows = [row(1), row(2, answers=["Donau"]), row(3, answers=["Duna"])]
    load_dataset(str(write_rows(tmp_path / "d.jsonl", rows[:2])), Protocol())
    assert not notices
    load_dataset(str(write_rows(tmp_path / "d.jsonl", rows)), Protocol())
    assert "few answers align" in notices[0] and "1 of 3 questions" in notices[0]
