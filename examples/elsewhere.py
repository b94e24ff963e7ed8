"""A system that lives in another environment: python elsewhere.py conditions.jsonl > predictions.jsonl"""

import json
import sys
from pathlib import Path

with Path(sys.argv[1]).open(encoding="utf-8") as conditions:
    for condition in map(json.loads, conditions):
        neighbours = [tail for head, _, tail in condition["triples"] if head in condition["sources"]]
        print(json.dumps({"condition_id": condition["condition_id"], "answers": neighbours}))
