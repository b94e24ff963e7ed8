"""`--explain`: which edges a loss comes down to. `search` decides what to ask, and `rounds` gets the answers."""
