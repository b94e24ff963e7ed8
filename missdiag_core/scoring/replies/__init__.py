"""Reading a reply as an ordered list of answers. Pipelines, functions and prediction files share this one reader."""

from missdiag_core.scoring.replies.by_model import read_prose
from missdiag_core.scoring.replies.reader import DEFAULT_READER, NO_READER, READER_VERSION, Reading, ReplyReader
from missdiag_core.scoring.replies.reasoning import without_reasoning

__all__ = ["DEFAULT_READER", "NO_READER", "READER_VERSION", "Reading", "ReplyReader", "read_prose", "without_reasoning"]
