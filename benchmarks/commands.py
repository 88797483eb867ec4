"""Whole commands in new processes, beside the scripts that they replace.

python benchmarks/commands.py [words in a job's name]
"""

import compileall
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
from common import duration, make_data, make_untidy, report, run, timed

import oddsmith as odd
from oddsmith.loading.examples import example_path

SCRIPT = """
import sys, pandas as pd, statsmodels.formula.api as smf
print(smf.logit(sys.argv[2], pd.read_csv(sys.argv[1])).fit().summary())
"""
PIMA = " ~ pregnant + glucose + pressure + triceps + insulin + mass + pedigree + age"
PIMA_SCRIPT = "-c", SCRIPT, str(example_path("pima")), "I(1 * (diabetes == 'pos'))" + PIMA


def python(*arguments, budget=6):
    command = [sys.executable, *arguments]
    return timed(partial(subprocess.run, command, check=True, capture_output=True), budget)[0]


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


def first_call(name):
    """Imports included, as at the start of a script."""
    setup = "import sys, pandas as pd; data = pd.read_csv(sys.argv[1]); "
    calls = {
        "oddsmith": "import oddsmith; oddsmith.fit(sys.argv[2], data).coefficients()",
        "statsmodels": "import statsmodels.formula.api as f; f.logit(sys.argv[2], data).fit().bse",
    }
    make_data(500, 8, (3, 4))[0].to_csv("small.csv", index=False)
    formula, idle = make_data(500, 8, (3, 4))[1], python("-c", setup, "small.csv")
    ours, theirs = (python("-c", setup + x, "small.csv", formula) - idle for x in calls.values())
    report(name, ours, {"statsmodels": theirs}, "")


def every_command(name):
    """On untidy data, as a multiple of the fit command."""
    for rows in (1_000, 1_000_000):
        data, formula = make_untidy(rows, 10)
        pl.from_pandas(data).write_csv("untidy.csv", float_precision=4)
        commands = [
            ("fit", "untidy.csv", formula),
            ("inspect", "untidy.csv", "--outcome", "y"),
            ("table", "untidy.csv", "y ~ f0 + f1"),
            ("explain", "untidy.csv", formula, "--exposure", "f0"),
            ("check", "untidy.csv", formula),
            ("select", "untidy.csv", formula, "--save", "model.json"),
            ("validate", "untidy.csv", formula),
            ("predict", "model.json", "untidy.csv", "--out", "scored.csv"),
            ("monitor", "model.json", "untidy.csv"),
            ("analyze", "untidy.csv", "--outcome", "y"),
        ]
        times = {command[0]: python("-m", "oddsmith", *command, budget=2) for command in commands}
        figures = ", ".join(f"{k} {v / times['fit']:.1f}" for k, v in list(times.items())[1:])
        print(
            f"| {name}, {rows:,} rows | fit {duration(times['fit'])} | | | | {figures} |",
            flush=True,
        )


JOBS = {
    "first call in a new process": first_call,
    "every command": every_command,
    "fit, Pima's 768 rows": small_fit,
    "fit, CSV of 1,000,000 rows": large_fit,
    "read that CSV": reading,
    "inspect that CSV": inspecting,
    "report on Pima": small_report,
    "report on that CSV": large_report,
}

if __name__ == "__main__":
    compileall.compile_dir(Path(odd.__file__).parent, quiet=1)  # As pip does for every peer.
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run(JOBS, sys.argv[1:])
