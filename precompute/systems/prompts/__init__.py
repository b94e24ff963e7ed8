"""The wording and worked examples of each pipeline. The examples are about an invented town."""
