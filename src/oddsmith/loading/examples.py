"""The bundled data sets. Their sources and licences are in datasets/SOURCES.md."""

from pathlib import Path

import polars as pl

from oddsmith.errors import check_choice
from oddsmith.loading.read import read

_FOLDER = Path(__file__).parents[1] / "datasets"


def example_path(name: str) -> Path:
    check_choice("The example", name, sorted(path.stem for path in _FOLDER.glob("*.csv")))
    return _FOLDER / f"{name}.csv"


def example(name: str) -> pl.DataFrame:
    """Load a bundled data set, such as "birthwt" or "titanic". A wrong name lists them all."""
    return read(example_path(name))
