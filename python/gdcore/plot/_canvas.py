"""What every picture needs."""

from typing import Any

from gdcore._extras import import_extra


def axes_or_new(ax: Any, size: tuple[float, float] | None = None) -> Any:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def literal(name: object) -> str:
    """A user's name or label, short, and safe from being read as a formula."""
    text = str(name)
    return (text if len(text) <= 30 else text[:29] + "…").replace("$", r"\$")
