"""From each released format of the model file to the next."""

import math
import re
from collections.abc import Callable
from typing import Any

Content = dict[str, Any]


def _from_1(old: Content) -> Content:
    spec, estimates, outcome = old["spec"], old["estimates"], old["outcome"]
    is_shrunk = old["estimator"] == "penalized"
    is_robust = spec["se"] == "robust" or spec["cluster"] or spec["sampling_weights"]
    kept = "formula", "cutoff", "statistics", "exclusions", "summaries", "ranges"
    added = dict.fromkeys(("link", "sampling_strata", "fpc", "correlation", "quadrature"))
    return {name: old[name] for name in kept} | {
        "request": spec | added | {"lonely_psu": "fail"},
        "reading": {name: old["reading"][name] for name in ("missing", "decimal", "date_order")},
        "outcome": {name: outcome[name] for name in ("inputs", "event", "non_event")}
        | {"expression": outcome["text"], "levels": [], "is_proportion": False},
        "design": old["design"]
        | {"learned": old["design"]["learned"] | _units_in_1(old), "groupings": []},
        "estimates": {
            name: estimates[name] for name in ("finite", "aliased", "null", "separation", "df")
        }
        | {
            "estimator": "elastic net" if is_shrunk else old["estimator"],
            "variance": "robust" if is_robust else "model",
            "covariance_root": [[math.nan] if is_shrunk else row for row in estimates["root"]],
            "df_count_clusters": False,
            "sparse_factors": {},
            "limited_df": [],
        },
        "notes": list(_notes_in_1(old)),
        "search": {"settings": old["search"], "trace": old["selection"], "path": old["path"]},
        "baseline": old["baseline"] | {"cluster_size": 1.0, "correlations": {}},
        "components": None,
        "group_effects": [],
    }


def _notes_in_1(old: Content) -> list[Content]:
    """It kept plain sentences, with that on any separation first."""
    notes = [
        {
            "code": "rows" if re.match(r"[\d,]+ of [\d,]+ rows? used;", text) else "data",
            "text": text,
            "severity": "caveat" if text in old["caveats"] else "note",
        }
        for text in old["notes"]
    ]
    if old["separated"]:
        notes[0] |= {"code": "separation", "severity": "warning"}
    return notes


def _units_in_1(old: Content) -> Content:
    """It kept a column's unit only as a note, and read a workbook's 12% as 0.12, with no note."""
    found: Content = {}
    for name, ends in old["ranges"].items():
        largest = max(map(abs, ends))
        if largest < 10:
            found[name] = {"fractions": True}
        for note in old["notes"]:
            if stated := re.match(rf"{re.escape(name)} is in (.): 12 stands", note):
                found[name] = {"unit": stated[1], "under_one": largest <= 1}
            elif note.startswith(f"{name} holds numbers stored as text"):
                found[name] = {"unit": None}
    return {"conventions": found}


MIGRATIONS: dict[int, Callable[[Content], Content]] = {1: _from_1}
