"""Linear models from raw data: the right fit without tuning, several times faster."""

from gdcore import metrics, model_selection, preprocessing, reference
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
    "metrics",
    "model_selection",
    "preprocessing",
    "reference",
    "show_config",
]
