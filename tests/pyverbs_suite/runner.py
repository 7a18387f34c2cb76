# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs tests of rdma-core's suite, and prints a line of JSON for each.

    runner.py SUITE_DIRECTORY [SUITE_OPTION]... NAME...

A NAME is a module, a class or a test, such as test_qp.QPTest. The directory
must be called "tests", as the suite imports itself by that name.
"""
import importlib
import json
import sys
import unittest
from pathlib import Path

PREFIX = "outcome: "


def _cases(suite):
    for each in suite:
        if isinstance(each, unittest.TestSuite):
            yield from _cases(each)
        else:
            yield each


def _run(case):
    result = case.run(unittest.TestResult())
    problems = [text for _, text in result.errors + result.failures]
    if problems:
        return "fail", "\n".join(problems)
    if result.skipped:
        return "skip", result.skipped[0][1]
    return "pass", ""


def main():
    suite = Path(sys.argv.pop(1))
    sys.path[:0] = [str(suite), str(suite.parent)]
    importlib.import_module("args_parser").parser.parse_args()
    names = [f"tests.{name}" for name in sys.argv[1:]]
    for case in _cases(unittest.defaultTestLoader.loadTestsFromNames(names)):
        name = case.id().removeprefix("tests.")
        print("\n" + PREFIX + json.dumps([name, *_run(case)]), flush=True)


if __name__ == "__main__":
    main()
