import os


def answer(question, sources, triples):
    with open(os.environ.get("DIARY", os.devnull), "a") as diary:  # noqa: PTH123
        print(question, file=diary)
    if "BROKEN" in os.environ and len(triples) % 4 == 0:
        raise ConnectionError("down")
    return [triples[0][2]]
