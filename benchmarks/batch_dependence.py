"""Counts the replies of a local chat model that differ between a batch and one prompt at a time."""

import json
import sys
from itertools import islice

from missdiag_core.resources import ROOT
from precompute.backends.base import Call
from precompute.backends.resolve import ModelSettings, load_backend, resolve_model

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_QUESTIONS = 20
_TOKENS = 32


def main(name: str = _MODEL) -> None:
    with (ROOT / "data" / "atlas" / "dev.jsonl").open(encoding="utf-8") as lines:
        calls = [Call("", (json.loads(line)["question"],), _TOKENS) for line in islice(lines, _QUESTIONS)]
    for dtype in ("bfloat16", "float32"):
        backend = load_backend(resolve_model(name, ModelSettings.parse({"dtype": dtype}, name)))
        differing = sum(
            reply.text != backend([call])[0].text for call, reply in zip(calls, backend(calls), strict=True)
        )
        print(f"{dtype} on {backend.model.device}: {differing} of {len(calls)} replies depend on their batch")


if __name__ == "__main__":
    main(*sys.argv[1:])
