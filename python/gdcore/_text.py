"""Numbers, names and tables for people to read."""

import math
from collections.abc import Sequence
from typing import Any


def number(value: float) -> str:
    """Four significant digits, or more before the point. NaN is left blank."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def listed(names: Sequence[Any], most: int = 20) -> str:
    """Names in quotes, cut short if there are many."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table with its first column set left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )
