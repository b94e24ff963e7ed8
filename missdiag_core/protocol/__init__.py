"""The method as pure functions: instances, context edges, the budget, operators and evidence states."""
