"""Arrow's dictionary columns, whose order of levels polars does not keep."""

import heapq
import io
import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from oddsmith.data.columns import JUMBLED, natural_order, number_label
from oddsmith.errors import DataError


class Levels(NamedTuple):
    """The values that one file or batch declares. `in_order` is false if their order was lost."""

    values: tuple[Any, ...]
    ordered: bool = False
    in_order: bool = True


def label(value: Any) -> str:
    return number_label(value) if isinstance(value, float) else str(value)


def _labels(numbers: pl.Series) -> pl.Series:
    labels = {value: label(value) for value in numbers.unique().drop_nulls()}
    return numbers.replace_strict(labels, default=None, return_dtype=pl.String).cast(pl.String)


def common_type(name: str, declared: Iterable[Levels]) -> pl.Enum:
    """Every level, in an order that agrees with each declaration."""
    declared = list(dict.fromkeys(declared))
    labels = {label(value) for levels in declared for value in levels.values}
    orders = [list(dict.fromkeys(map(label, x.values))) for x in declared if x.in_order]
    if len(orders) == 1 and len(orders[0]) == len(labels):
        return pl.Enum(orders[0])
    if not orders and any(levels.ordered for levels in declared):
        return pl.Enum([*sorted(labels, key=natural_order), JUMBLED])
    merged = _merged(labels, orders)
    if len(merged) == len(labels):
        return pl.Enum(merged)
    if any(levels.ordered for levels in declared):
        raise DataError(
            f"The levels of {name!r} have one order in some of the data, and another elsewhere. "
            "Write all the data with the same categories."
        )
    return pl.Enum(sorted(labels, key=natural_order))


def _merged(labels: set[str], orders: Sequence[Sequence[str]]) -> list[str]:
    """A topological sort, with ties in natural order. It is short if the orders conflict."""
    waiting, following = dict.fromkeys(labels, 0), defaultdict(list)
    for first, second in {pair for order in orders for pair in itertools.pairwise(order)}:
        waiting[second] += 1
        following[first].append(second)
    ready = sorted(natural_order(level) for level in labels if not waiting[level])
    merged = []
    while ready:
        merged.append(heapq.heappop(ready)[1])
        for level in following[merged[-1]]:
            waiting[level] -= 1
            if not waiting[level]:
                heapq.heappush(ready, natural_order(level))
    return merged


def as_levels(column: pl.Expr, stored: Any, dtype: pl.Enum) -> pl.Expr:
    if stored.is_float():
        column = column.map_batches(_labels, pl.String, is_elementwise=True)
    return column.cast(pl.String).cast(dtype)


def parquet_categories(source: Path | bytes, schema: pl.Schema) -> dict[str, bool]:
    """The columns that were written as categories with an order of levels; is each ordinal?"""
    about = pl.read_parquet_metadata(io.BytesIO(source) if isinstance(source, bytes) else source)
    found = {
        column["field_name"]: bool(column["metadata"]["ordered"])
        for column in json.loads(about.get("pandas", "{}")).get("columns", ())
        if column.get("pandas_type") == "categorical" and column.get("field_name") in schema
    }
    found = {k: v for k, v in found.items() if schema[k].is_numeric() or schema[k] == pl.String}
    if pl.Categorical in schema.values():
        file = _parquet_file(source)
        if "polars" not in (file.metadata.created_by or "").lower():  # It has no order to keep.
            fields = (x for x in file.schema_arrow if schema.get(x.name) == pl.Categorical)
            found |= {x.name: bool(getattr(x.type, "ordered", False)) for x in fields}
    return found


def parquet_levels(source: Path | bytes, name: str, ordered: bool) -> list[Levels]:
    """Each row group has a dictionary of its own. Parquet keeps none for numbers."""
    file = _parquet_file(source)
    found: dict[Levels, None] = {}
    for group in range(file.num_row_groups):
        for chunk in file.read_row_group(group, [name]).column(0).chunks:
            is_kept = hasattr(chunk, "dictionary")
            values = (chunk.dictionary if is_kept else chunk.unique()).drop_null().to_pylist()
            found[Levels(tuple(values), ordered, is_kept)] = None
    return list(found)


def _parquet_file(source: Path | bytes) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(io.BytesIO(source) if isinstance(source, bytes) else source)


def read_parquet(raw: bytes) -> pl.DataFrame:
    body = pl.read_parquet(raw)
    found = parquet_categories(raw, body.schema)
    return _with_levels(body, {name: parquet_levels(raw, name, found[name]) for name in found})


def read_feather(raw: bytes) -> pl.DataFrame:
    import pyarrow

    opener = pyarrow.ipc.open_file if raw.startswith(b"ARROW1") else pyarrow.ipc.open_stream
    table = opener(raw).read_all()
    return _with_levels(from_arrow(table), arrow_levels(table))


def _with_levels(body: pl.DataFrame, declared: Mapping[str, list[Levels]]) -> pl.DataFrame:
    return body.with_columns(
        as_levels(pl.selectors.by_name(name).as_expr(), body.schema[name], common_type(name, own))
        for name, own in declared.items()
    )


def from_arrow(table: Any) -> pl.DataFrame:
    """With its dictionaries spelled out, as polars fails on those that pandas wrote with gaps."""
    for j, field in enumerate(table.schema):
        if _is_dictionary(field):
            table = table.set_column(j, field.name, table.column(j).cast(field.type.value_type))
    return pl.DataFrame(table)


def arrow_levels(table: Any) -> dict[str, list[Levels]]:
    """For each dictionary of words or numbers."""
    declared = {
        field.name: [
            Levels(tuple(chunk.dictionary.drop_null().to_pylist()), field.type.ordered)
            for chunk in column.chunks
        ]
        for field, column in zip(table.schema, table.columns, strict=True)
        if _is_dictionary(field)
    }
    return {
        name: own
        for name, own in declared.items()
        if all(type(value) in (str, int, float) for levels in own for value in levels.values[:1])
    }


def _is_dictionary(field: Any) -> bool:
    """polars marks its own, and reads them back as they were."""
    is_polars = any(key.startswith(b"_PL_") for key in field.metadata or ())
    return hasattr(field.type, "index_type") and not is_polars
