"""lm-evaluation-harness as a peer of `missdiag run`: python harness.py MODEL PROMPTS.json REPLIES.json

It imports nothing of MissDiag, so that it can run in the harness's own environment.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

MAX_TOKENS = 64


def load(name: str) -> tuple[Any, Any]:
    kind: Any = AutoModelForSeq2SeqLM if AutoConfig.from_pretrained(name).is_encoder_decoder else AutoModelForCausalLM
    return kind.from_pretrained(name, dtype=torch.float32).eval(), AutoTokenizer.from_pretrained(name)


def harness(name: str, prompts: list[str]) -> list[str]:
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    network, tokenizer = load(name)
    # The harness ties the input and output embeddings, which flan-t5 keeps apart. Its answers would be nonsense.
    network.tie_weights = lambda *_, **__: None
    model = HFLM(network, tokenizer=tokenizer, batch_size=16, add_bos_token=network.config.is_encoder_decoder)
    settings = {"until": [tokenizer.eos_token], "max_gen_toks": MAX_TOKENS, "do_sample": False}
    requests = [Instance("generate_until", {}, (prompt, settings), index) for index, prompt in enumerate(prompts)]
    return model.generate_until(requests, disable_tqdm=True)


if __name__ == "__main__":
    model_name, source, target = sys.argv[1:]
    Path(target).write_text(json.dumps(harness(model_name, json.loads(Path(source).read_text()))))
