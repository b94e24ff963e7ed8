#!/usr/bin/env bash
# How the files here were made. Run it in this folder, with MissDiag installed from commit a2217d3.
set -eu
missdiag train nsm --train atlas:train --limit 40 --epochs 1 --set width=8 --out checkpoint

# These answers differ between conditions that have the same graph.
missdiag perturb atlas:dev --limit 6 --out conditions.jsonl
python - <<'PYTHON'
import json

with open("conditions.jsonl") as conditions, open("predictions.jsonl", "w") as predictions:
    for number, row in enumerate(map(json.loads, conditions)):
        answers = [row["triples"][number % len(row["triples"])][2]]
        print(json.dumps({"condition_id": row["condition_id"], "answers": answers}), file=predictions)
PYTHON

# `mine` is left with failures, `guess` has one severity, and `short` has prompts that are too long.
BROKEN=1 missdiag run --config sweep.toml || true
missdiag run --config sweep.toml --system guess --severity 0.3
missdiag run --config sweep.toml --system direct=direct:google/flan-t5-small --system tog=tog:google/flan-t5-small
printf '[[system]]\nspec = "short=direct:google/flan-t5-small"\nmax_prompt_tokens = 60\n' > short.toml
missdiag run atlas:dev --limit 6 --config short.toml --db results.duckdb
missdiag run atlas:dev --limit 2 --context 0 --name bare --system hub --db results.duckdb
missdiag profile results.duckdb --dataset atlas:dev --format json > profile.json

gzip --no-name --best results.duckdb
rm -rf conditions.jsonl short.toml results.duckdb.lock __pycache__
