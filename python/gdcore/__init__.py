"""Linear models from raw data: the right fit without tuning, several times faster."""

from gdcore import reference
from gdcore._classification import LogisticRegression
from gdcore._config import show_config
from gdcore._errors import DivergenceError
from gdcore._regression import LinearRegression
from gdcore._version import __version__

__all__ = [
    "DivergenceError",
    "LinearRegression",
    "LogisticRegression",
    "__version__",
    "reference",
    "show_config",
]
