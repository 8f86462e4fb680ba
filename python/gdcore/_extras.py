"""Optional dependencies."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """Import a module, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(
            f"This needs {package}, from gdcore's '{extra}' extra. Install it with "
            f"`pip install {package}`, or `pip install '.[{extra}]'` in gdcore's folder.",
            name=error.name,
        ) from error
