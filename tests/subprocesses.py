"""Helper for tests that need a separate Python interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import skseq


def start_python_process(code, cwd, **environment):
    """Start ``python -c code`` with piped output, adding ``environment`` to its variables."""
    environment = {**os.environ, "PYTHONPATH": str(Path(skseq.__file__).parents[1]), **environment}
    command = [sys.executable, "-c", code]
    return subprocess.Popen(
        command, cwd=cwd, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
