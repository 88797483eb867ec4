"""Whole commands in new processes, beside the scripts that they replace.

python benchmarks/commands.py [words in a job's name]
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
from common import make_data, report, run, timed

import oddsmith as odd
from oddsmith.data.examples import example_path

SCRIPT = """
import sys, pandas as pd, statsmodels.formula.api as smf
print(smf.logit(sys.argv[2], pd.read_csv(sys.argv[1])).fit().summary())
"""
PIMA = " ~ pregnant + glucose + pressure + triceps + insulin + mass + pedigree + age"
PIMA_SCRIPT = "-c", SCRIPT, str(example_path("pima")), "I(1 * (diabetes == 'pos'))" + PIMA


def python(*arguments):
    return timed(
        partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True), 6
    )[0]


def large_file():
    data, formula = make_data(1_000_000, 16, (3, 5, 8, 12))
    if not Path("large.csv").exists():
        pl.from_pandas(data).write_csv("large.csv", float_precision=4)
    return "large.csv", formula


def small_fit(name):
    ours = python("-m", "oddsmith", "fit", example_path("pima"), "diabetes" + PIMA)
    report(name, ours, {"pandas and statsmodels": python(*PIMA_SCRIPT)}, 2)


def large_fit(name):
    ours = python("-m", "oddsmith", "fit", *large_file())
    report(name, ours, {"pandas and statsmodels": python("-c", SCRIPT, *large_file())}, 5)


def reading(name):
    path, _ = large_file()
    report(
        name, timed(partial(odd.read, path))[0], {"polars": timed(partial(pl.read_csv, path))[0]}, 1
    )


def inspecting(name):
    path, _ = large_file()
    read, ours = timed(partial(odd.read, path))[0], timed(lambda: str(odd.inspect(path, "y")))[0]
    report(
        name,
        ours,
        {"3 times reading it": 3 * read},
        1,
        f"{ours / read:.1f} times, with the reading",
    )


def small_report(name):
    script = python(PIMA_SCRIPT[0], "import matplotlib.pyplot" + SCRIPT, *PIMA_SCRIPT[2:])
    ours = python("-m", "oddsmith", "demo")
    report(name, ours, {"3 times a one-model script": 3 * script}, 1, f"{ours / script:.1f} times")


def large_report(name):
    ours = python(
        "-m", "oddsmith", "analyze", large_file()[0], "--outcome", "y", "--out", "large.html"
    )
    print(f"| {name} | {ours:.1f} s | | | | {Path('large.html').stat().st_size / 1e6:.2f} MB |")


JOBS = {
    "fit, Pima's 768 rows": small_fit,
    "fit, CSV of 1,000,000 rows": large_fit,
    "read that CSV": reading,
    "inspect that CSV": inspecting,
    "report on Pima": small_report,
    "report on that CSV": large_report,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run(JOBS, sys.argv[1:])
