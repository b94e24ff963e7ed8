import os

from pipeline import pick


def answer(question, sources, triples, mode="", rerank_pass=0, dbpassword="", uri=""):
    with open(os.environ.get("DIARY", os.devnull), "a") as diary:  # noqa: PTH123
        print(question, file=diary)
    return pick(triples, mode)[:rerank_pass]
