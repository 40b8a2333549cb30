"""A long run of random programs, with counts for each back end."""

import argparse
import sys
import traceback

from tests.fuzz.collections import COLLECTIONS
from tests.fuzz.compare import COMPARISONS
from tests.fuzz.search import distinct_programs, reduced, search


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--numpy", type=int, default=20_000, help="programs on the NumPy back end")
    parser.add_argument("--native", type=int, default=3_000, help="programs on the native one")
    parser.add_argument("--compare", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="limit on each part")
    parser.add_argument("--refusals", action="store_true", help="show refused programs too")
    parser.add_argument("--collections", action="store_true", help="draw tables and text")
    options = parser.parse_args()
    failed, seed = False, options.seed * 10
    for backend in ("numpy", "native"):
        # Types are checked by an interpreter, so they are the same on both back ends.
        # Only the native one rearranges loops.
        needless = "types" if backend == "native" else "kernels"
        comparisons = [name for name in options.compare if name != needless]
        if options.collections:
            comparisons = [name for name in comparisons if name in ("values", "gradients", "types")]
        for comparison in comparisons if getattr(options, backend) else ():
            count, seed = -(-getattr(options, backend) // len(comparisons)), seed + 1
            stream = distinct_programs(COLLECTIONS, seed) if options.collections else None
            tally = search(comparison, backend, count, seed, options.seconds, stream=stream)
            print(f"{backend}, {comparison}: {tally}", flush=True)
            failed |= bool(tally.faults)
            for kind in [*tally.faults, *(tally.refusals if options.refusals else ())]:
                program, error = reduced(*tally.examples[kind], comparison, backend)
                print(program, *traceback.format_exception(error, limit=-3), flush=True)
    return failed


sys.exit(main())
