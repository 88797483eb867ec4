"""Fits of data larger than memory: from Parquet beside a plain scan, and on Dask beside dask-glm.

python benchmarks/streams.py FOLDER [words in a job's name]

The folder gets 9 GB of made-up data, which later runs reuse.
"""

import json
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import duration, report, run, timed

NAMES = [f"x{j}" for j in range(20)]
FORMULA = "y ~ " + " + ".join(NAMES)
FILE_ROWS = 1_000_000

IN_A_NEW_PROCESS = """
import json, sys, time
import polars as pl
import oddsmith as odd
fit, pattern = odd.fit, sys.argv[1]
start = time.perf_counter()
{call}
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak.split()[1]) / 1024]))
"""
CALLS = {
    "scan": "pl.scan_parquet(pattern).select(pl.all().sum()).collect(engine='streaming')",
    "fit": f"fit({FORMULA!r}, pattern).coefficients()",
    "lazy": f"fit({FORMULA!r}, pl.scan_parquet(pattern)).coefficients()",
}


def files(folder, millions):
    """Correlated columns of mixed scale, a million rows in each file."""
    folder = Path(folder) / f"{millions}m"
    folder.mkdir(parents=True, exist_ok=True)
    shared = np.random.default_rng(1)
    slopes, means = shared.normal(0, 0.27, 20), shared.uniform(-3, 3, 20)
    scales = 10.0 ** shared.integers(-2, 4, 20)
    for k in range(millions):
        if not (path := folder / f"{k}.parquet").exists():
            random = np.random.default_rng(k + 2)
            x = random.standard_normal((20, FILE_ROWS))
            for j in range(1, 20):
                x[j] = 0.6 * x[j - 1] + 0.8 * x[j]
            y = random.random(FILE_ROWS) < 1 / (1 + np.exp(0.7 - slopes @ x))
            columns = dict(zip(NAMES, (x + means[:, None]) * scales[:, None], strict=True))
            pl.DataFrame({"y": y.astype(np.int64), **columns}).write_parquet(path)
    return str(folder / "*.parquet")


def in_a_new_process(call, pattern):
    """The median time of three runs, and their largest resident memory in MB."""
    command = [sys.executable, "-c", IN_A_NEW_PROCESS.format(call=CALLS[call]), pattern]
    runs = [json.loads(subprocess.check_output(command, timeout=600)) for _ in range(3)]
    return np.median([seconds for seconds, _ in runs]), max(memory for _, memory in runs)


def streamed(folder, millions, name):
    pattern = files(folder, millions)
    scan, _ = in_a_new_process("scan", pattern)
    for call in ("fit", "lazy"):
        seconds, memory = in_a_new_process(call, pattern)
        label = name + (", as a LazyFrame" if call == "lazy" else "")
        remark = f"{seconds / scan:.1f} scans; {memory:.0f} MB"
        report(label, seconds, {"one scan": scan}, "8 scans, 1 GB", remark)


def on_a_cluster(folder, name):
    """Both start from the same frame, which is already in the workers' memory."""
    import dask.dataframe as dd
    from dask_glm import algorithms, families
    from distributed import Client, wait

    import oddsmith as odd

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, silence_logs=50):
        frame = dd.read_parquet(files(folder, 5)).repartition(npartitions=10).persist()
        wait(frame)
        seconds, table = timed(lambda: odd.fit(FORMULA, frame).coefficients(), budget=10)

        def with_dask_glm(solver, **settings):
            x = frame[NAMES].assign(one=1.0).to_dask_array(lengths=True).persist()
            y = frame["y"].to_dask_array(lengths=True).persist()
            return np.roll(solver(x, y, family=families.Logistic, **settings), 1)

        peers, remarks = {}, []
        for solver, settings in (
            (algorithms.newton, {"tol": 1e-6}),
            (algorithms.lbfgs, {"tol": 1e-8, "regularizer": None, "max_iter": 500}),
        ):
            took, estimates = timed(partial(with_dask_glm, solver, **settings), budget=10)
            gap = np.abs((estimates - table["estimate"]) / table["std_error"]).max()
            remarks.append(f"{solver.__name__} {duration(took)}, off by {gap:.0e} errors")
            if gap < 1e-5:
                peers[f"dask-glm {solver.__name__}"] = took
    report(name, seconds, peers, 5, "; ".join(remarks))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {
        "5,000,000 rows from Parquet": partial(streamed, sys.argv[1], 5),
        "50,000,000 rows from Parquet": partial(streamed, sys.argv[1], 50),
        "5,000,000 rows on two Dask workers": partial(on_a_cluster, sys.argv[1]),
    }
    run(jobs, sys.argv[2:])
