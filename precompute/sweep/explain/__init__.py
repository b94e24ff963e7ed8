"""`--explain`: which edges a loss comes down to. `search` and `confirm` say what to ask, and `explainer` asks it."""
