"""The commands that answer questions must not slow the start of the others."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_starting_any_command_loads_none_of_the_heavy_libraries():
    code = "import sys, consumers.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"jinja2", "numpy", "aiokafka", "pipeline.analysis", "consumers.catalog"}.isdisjoint(loaded)
