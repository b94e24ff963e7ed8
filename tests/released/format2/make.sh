#!/usr/bin/env bash
# How the files here were made. Run it in this folder, with MissDiag installed from commit 4216b4d.
set -eu
missdiag run --config sweep.toml
missdiag profile results.duckdb --format json > profile.json

python pin.py && mv results.duckdb.pins.json pins.json
gzip --no-name --best results.duckdb
rm -rf results.duckdb.lock results.duckdb.pins.lock __pycache__
