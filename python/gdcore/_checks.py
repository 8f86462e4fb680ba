"""Checks of single parameters. Each returns the value as a plain Python type."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NoReturn, TypeVar

import numpy as np

T = TypeVar("T")


def reject(name: str, value: object, expected: str, also: str = "") -> NoReturn:
    """Raise the error for a parameter's value."""
    expected = f"{expected}, or {also}" if also else expected
    raise ValueError(f"{name} must be {expected}; got {value!r}.")


def check_choice(name: str, value: object, choices: Sequence[T]) -> T:
    """Accept one of some strings, or None if it is among them."""
    if not (isinstance(value, str | None) and value in choices):
        reject(name, value, "one of " + ", ".join(map(repr, choices)))
    return value  # type: ignore[return-value]


def check_flag(name: str, value: object) -> bool:
    """Accept True or False."""
    if not isinstance(value, bool | np.bool_):
        reject(name, value, "True or False")
    return bool(value)


def check_integer(name: str, value: Any, *, least: int = 1, also: str = "") -> int:
    """Accept a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int | Integral) or value < least:
        reject(name, value, f"an integer of at least {least}", also)
    return min(int(value), 2**62)


def _number_check(expected: str, holds: Callable[[float], bool]) -> Callable[..., float]:
    def check(name: str, value: Any, *, also: str = "") -> float:
        is_number = isinstance(value, float | Real) and not isinstance(value, bool)
        if not (is_number and holds(value)):
            reject(name, value, expected, also)
        return float(value)

    return check


check_positive = _number_check("a finite number above 0", lambda x: 0 < x < math.inf)
check_non_negative = _number_check("a finite number of at least 0", lambda x: 0 <= x < math.inf)
check_share = _number_check("a number strictly between 0 and 1", lambda x: 0 < x < 1)
check_below_one = _number_check("a number of at least 0 and below 1", lambda x: 0 <= x < 1)


def unless_auto(check: Callable[..., float], name: str, value: object) -> float | None:
    """Accept what `check` does, or "auto", which gives None."""
    return None if isinstance(value, str) and value == "auto" else check(name, value, also="'auto'")
