#!/usr/bin/env bash
# Every figure in docs/performance.md, and its chart. Needs the `bench` extra and an idle machine.
set -euo pipefail
cd "$(dirname "$0")"
results=$(mktemp)
trap 'rm -f "$results"' EXIT

python run.py --json "$results"
python chart.py "$results" ../docs/performance.svg
python run.py --engines numpy,dy2st --backend numpy
python run_kernels.py
python roofline.py
python scaling.py
python derivatives.py
python collections_scaling.py
