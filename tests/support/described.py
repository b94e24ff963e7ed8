"""A made-up export in GraphRAG's style, and a system that knows no name."""

import re
from itertools import product
from random import Random

import pandas as pd

_PEOPLE = """Ana Roe, Bo Lind, Cy Moss, Dorit Quist, Emil Harlan, Fenna Stroud, Goran Petrak, Hedda Ulvang, Ivo Brenn,
Jorun Aske, Kaspar Wendt, Liv Orlo, Mirela Dunhaven, Nuño Ibáñez, Oda Krag, Pavel Zeman, Runa Tveit, Sindre Hol"""
PEOPLE = re.split(r",\s", _PEOPLE)
FIRMS = ["Tessick Lines", "Borvik Mills", "Orvale Lines", "Skelder Mills", "Halden Lines", "Yarrow Mills"]
TOWNS = ["Ansa", "Harrowmere", "Eskby", "Port Ulm"]
REAL_WORDS = {word.lower() for name in (*PEOPLE, *FIRMS, *TOWNS) for word in name.split()} - {"lines", "mills", "port"}


def described_edges():
    """Nodes are in capitals. The descriptions have possessives, lone surnames and names of neither end."""
    random, edges = Random(0), []
    for person in PEOPLE:
        firm, town, surname = random.choice(FIRMS), random.choice(TOWNS), person.split()[-1]
        friend, other = random.sample([each for each in PEOPLE if each != person], 2)
        edges += [
            (person, f"{person} works at {firm} as a clerk. {surname} was hired by {other}.", firm),
            (person, f"{town} is {person}'s place of birth.", town),
            (person, f"{surname} learnt sailing from {friend} near {random.choice(TOWNS)}.", friend),
        ]
    for firm, verb in product(FIRMS, ("is based in", "ships timber to")):
        town = random.choice(TOWNS)
        edges.append((firm, f"{firm} {verb} {town}, says {firm.split()[0]}'s report.", town))
    return [(head.upper(), text, tail.upper()) for head, text, tail in edges]


def write_graphrag(folder):
    path = folder / "relationships.parquet"
    pd.DataFrame(described_edges(), columns=["source", "description", "target"]).assign(weight=1.0).to_parquet(path)
    return path


def by_words(question, sources, triples):
    """Follows, from the sources, the edge whose text names where it stands and is most like each sentence."""

    def words(text):
        return set(re.findall(r"\w+", text.lower()))

    here = sources[0]
    for sentence in question.split(". "):
        ways = [
            (len(words(sentence) & words(text) - words(here)), tail if head == here else head)
            for head, text, tail in triples
            if here in (head, tail) and words(here) & words(text)
        ]
        if not ways:
            return []
        here = max(ways, key=lambda way: way[0])[1]
    return [here]
