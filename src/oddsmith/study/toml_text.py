"""Values as TOML, which the standard library can read but not write."""

import json
import re
from collections.abc import Mapping
from typing import Any


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return (
            "{ "
            + ", ".join(f"{_key(k)} = {toml_value(v)}" for k, v in value.items() if v is not None)
            + " }"
        )
    if isinstance(value, list | tuple):
        items = [toml_value(item) for item in value]
        inline = f"[{', '.join(items)}]"
        return (
            inline
            if len(inline) < 80
            else "[\n" + "".join(f"    {item},\n" for item in items) + "]"
        )
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_lines(content: Mapping[str, Any]) -> list[str]:
    return [
        f"{_key(key)} = {toml_value(value)}" for key, value in content.items() if value is not None
    ]
