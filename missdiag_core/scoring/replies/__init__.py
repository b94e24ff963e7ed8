"""Reading a reply as an ordered list of answers. Pipelines, functions and prediction files share this one reader."""

from missdiag_core.scoring.replies.reader import READER_VERSION, Reading, ReplyReader
from missdiag_core.scoring.replies.reasoning import without_reasoning

__all__ = ["READER_VERSION", "Reading", "ReplyReader", "without_reasoning"]
