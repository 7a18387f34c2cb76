# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rdma-core's own test suite: where it is, what it holds, and how it went."""
import ast
import fnmatch
import gzip
import json
import os
from pathlib import Path

from .runner import PREFIX

HERE = Path(__file__).parent
RUNNER = HERE / "runner.py"
INSTALLED = Path(os.environ.get("RDMA_CORE_TESTS",
                                "/usr/share/doc/rdma-core/tests"))
VENDORS = ("test_mlx5", "test_efa")


def _sources():
    """Each file's name and contents. Debian compresses the larger ones."""
    for path in sorted(INSTALLED.glob("*.py*")):
        if path.suffix == ".gz":
            yield path.stem, gzip.decompress(path.read_bytes())
        else:
            yield path.name, path.read_bytes()


def unpack(parent):
    """Copies the suite, unchanged, to a directory that it returns."""
    directory = parent / "tests"
    directory.mkdir()
    for name, source in _sources():
        (directory / name).write_bytes(source)
    return directory


def names():
    """MODULE.CLASS.TEST for each test that is not for one vendor's device."""
    return [f"{Path(file).stem}.{group.name}.{test.name}"
            for file, source in _sources()
            if file.startswith("test_") and not file.startswith(VENDORS)
            for group in ast.parse(source).body
            if isinstance(group, ast.ClassDef)
            for test in group.body
            if isinstance(test, ast.FunctionDef)
            and test.name.startswith("test")]


def outcomes(output):
    """From the runner's output, {name: ("pass" | "skip" | "fail", detail)}."""
    rows = [json.loads(line.removeprefix(PREFIX))
            for line in output.splitlines() if line.startswith(PREFIX)]
    return {name: (verdict, detail) for name, verdict, detail in rows}


def expected_skips():
    """{pattern: reason}"""
    lines = (HERE / "expected_skips.txt").read_text().splitlines()
    return dict(line.split(maxsplit=1) for line in lines
                if not line.startswith("#"))


def reason_to_skip(name):
    """None if the test must pass."""
    return next((reason for pattern, reason in expected_skips().items()
                 if fnmatch.fnmatchcase(name, pattern)), None)
