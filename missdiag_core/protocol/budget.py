"""How many edges a severity removes."""

from decimal import Decimal

DEFAULT_SEVERITIES = (0.1, 0.3, 0.5)
HEADLINE_SEVERITY = 0.3


def budget(edge_count: int, severity: float) -> int:
    """κ: at least one edge and never all. α·n is exact decimal arithmetic, and halves round to even."""
    if edge_count <= 1 or severity == 0:
        return 0
    return min(edge_count - 1, max(1, round(Decimal(str(severity)) * edge_count)))
