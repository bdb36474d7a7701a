"""Run the benchmarks, and write their tables and plots into the docs."""

import argparse
import warnings
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from . import (
    accuracy,
    competitions,
    demand,
    flows,
    jobs,
    long_memory,
    multiscale_paper,
    panels,
    replay_paper,
    scaling,
    speed,
    uncertainty,
)

GROUPS = {
    "accuracy": accuracy.PARTS | flows.PARTS | jobs.PARTS | competitions.PARTS | demand.PARTS,
    "long-memory": long_memory.PARTS,
    "uncertainty": uncertainty.PARTS,
    "speed": speed.PARTS | scaling.PARTS | panels.PARTS,
    "replay-paper": replay_paper.PARTS,
    "multiscale-paper": multiscale_paper.PARTS,
}
CHOICES = {name: [run_part] for parts in GROUPS.values() for name, run_part in parts.items()}
CHOICES |= {name: list(parts.values()) for name, parts in GROUPS.items()}

parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
parser.add_argument("names", nargs="+", choices=CHOICES, help="benchmark groups or single parts")
parser.add_argument(
    "--data",
    type=Path,
    default=Path("data"),
    metavar="DIRECTORY",
    help="the directory that contains the CSV files",
)
arguments = parser.parse_args()
warnings.simplefilter("ignore", ConvergenceWarning)
with threadpool_limits(1):
    for name in arguments.names:
        for run_part in CHOICES[name]:
            run_part(arguments.data)
