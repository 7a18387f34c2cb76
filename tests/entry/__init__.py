# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the tests of the launcher and of the exports share."""
import inspect
import json
import os
import subprocess

from harness import BUILD, LOOPBACK


def output_of(*argv, **options):
    """Runs a tool as ourselves, outside uet-run."""
    return subprocess.run(argv, check=True, text=True, timeout=120,
                          stdout=subprocess.PIPE, **options).stdout


def run(*argv, **env):
    """Runs a program as the harness does, with udp:lo as its default link."""
    with LOOPBACK.start(list(map(str, argv)),
                        {"UET_LINKS": "udp:lo", **env}) as process:
        return process.wait()


def launch(uet, *argv, **env):
    return run(uet.root / "bin/uet-run", *argv, **env)


def mock_directory(uet):
    """For LD_LIBRARY_PATH, to replace the system's libibverbs."""
    return os.path.dirname(uet.stage(BUILD / "tests/mock/libibverbs.so.1"))


def python_call(function, *arguments):
    """A command that prints, as JSON, what a self-contained function gives."""
    return ["/usr/bin/python3", "-c",
            "import ctypes, errno, json, os, stat\n"
            f"{inspect.getsource(function)}\n"
            f"print(json.dumps({function.__name__}(*{arguments!r})))"]


def call_inside(uet, function, *arguments, **env):
    result = launch(uet, *python_call(function, *arguments), **env)
    return json.loads(result.check().stdout)
