"""Runs the real command, as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"
COMMAND = [sys.executable, "-m", "consumers"]
needs_shared = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="../shared/data is not here")


def replay(*arguments, text="", **environment):
    run = subprocess.run(
        [*COMMAND, "replay", *map(str, arguments)],
        input=text,
        capture_output=True,
        encoding="utf-8",
        cwd=REPOSITORY,
        env=os.environ | environment,
        timeout=120,
    )
    run.decisions = [json.loads(line) for line in run.stdout.split("\n") if line]
    return run


def workload(name, scale):
    tool = SHARED / "tools" / "workloads.py"
    return subprocess.check_output([sys.executable, tool, name, "--scale", str(scale)], text=True)
