def pick(triples, mode):
    return [tail for _, _, tail in (triples if mode == "forward" else reversed(triples))]
