"""Everything that needs no model: the protocol, data, scoring, the store, analyses and figures."""
