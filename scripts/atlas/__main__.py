import json

from missdiag_core.files import replacing
from missdiag_core.resources import DATA
from scripts.atlas.generate import generate
from scripts.atlas.world import load_world

for split, rows in generate(load_world()).items():
    with replacing(DATA / "atlas" / f"{split}.jsonl") as stream:
        stream.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
