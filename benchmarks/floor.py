"""How far a fit of a million rows is from what this machine allows its method.

python benchmarks/floor.py

The floor is one read of the data for each pass that the fit makes, one exponential for each row in
each of them, and one symmetric matrix product, all on every core and with nothing else counted.
"""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
from common import duration, make_data, timed
from threadpoolctl import threadpool_limits

import oddsmith as odd
from oddsmith.design.rows import Rows
from oddsmith.parallel import thread_count

ROWS, BLOCK = 1_000_000, 10_000


def on_every_core(work, items):
    shares = [items[k :: thread_count()] for k in range(thread_count())]
    with ThreadPoolExecutor(len(shares)) as pool, threadpool_limits(1):
        return timed(lambda: list(pool.map(lambda own: [work(x) for x in own], shares)), 1)[0]


def floor(numbers):
    data, formula = make_data(ROWS, numbers)
    seconds, _ = timed(lambda: odd.fit(formula, data).coefficients())
    with patch.object(Rows, "evaluate", autospec=True, side_effect=Rows.evaluate) as evaluate:
        odd.fit(formula, data)
    passes = sum(len(call.args[0]) == ROWS for call in evaluate.call_args_list)
    columns = [data[name].to_numpy() for name in data.columns[1:]]
    block = np.random.default_rng(0).normal(size=(numbers + 1, BLOCK))
    read = on_every_core(lambda x: np.dot(x, x), columns)
    product = on_every_core(lambda _: np.dot(block, block.T), range(ROWS // BLOCK))
    exponentials = on_every_core(lambda _: np.exp(block[:5]).size, range(ROWS // BLOCK // 5))
    least = passes * (read + exponentials) + product
    print(
        f"| {numbers} | {8e-9 * ROWS * numbers / read:.0f} GB/s "
        f"| {1e-9 * ROWS * (numbers + 1) * (numbers + 2) / product:.0f} GFLOP/s | {passes} "
        f"| {duration(least)} | {duration(seconds)} | {seconds / least:.1f} |"
    )


if __name__ == "__main__":
    print("| Columns | Memory | Product | Passes | Floor | oddsmith | Times the floor |")
    print("|" + " --- |" * 7)
    for numbers in (20, 60):
        floor(numbers)
