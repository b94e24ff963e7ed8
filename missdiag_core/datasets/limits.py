"""Sizes past which input is refused. A WebQSP row has some thousands of edges and is under 2 MB."""

MAX_ROW_CHARACTERS = 32 * 2**20
MAX_NESTING = 16
MAX_EDGES = 200_000


class BadRow(Exception):
    """What is wrong with one row. The reader adds the file and the place."""


TOO_LARGE = f"the row is larger than the limit of {MAX_ROW_CHARACTERS // 2**20} MB"
TOO_DEEP = f"lists or objects are nested deeper than the limit of {MAX_NESTING} levels"
