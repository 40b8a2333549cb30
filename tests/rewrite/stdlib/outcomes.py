"""`python outcomes.py MODULE FILE` runs a test module, and writes whether each test passed."""

import importlib
import json
import sys
import unittest
from pathlib import Path


def tests_in(suite):
    for item in suite:
        yield from tests_in(item) if isinstance(item, unittest.TestSuite) else [item]


def main(module, file):
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(module))
    outcomes = {test.id(): "" for test in tests_in(suite)}
    result = suite.run(unittest.TestResult())
    for test, report in (*result.errors, *result.failures, *result.skipped):
        outcomes[getattr(test, "test_case", test).id()] = report.strip().splitlines()[-1]
    Path(file).write_text(json.dumps({k.removeprefix("test."): v for k, v in outcomes.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
