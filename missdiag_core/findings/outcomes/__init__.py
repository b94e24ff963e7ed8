"""Right, wrong or declined: what a loss costs."""
