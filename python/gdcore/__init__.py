"""Linear models from raw data: the right fit without tuning, several times faster."""

from gdcore import diagnostics, metrics, model_selection, plot, preprocessing, reference
from gdcore._classification import LogisticRegression
from gdcore._config import show_config
from gdcore._errors import DivergenceError
from gdcore._regression import LinearRegression
from gdcore._saving import load
from gdcore._version import __version__
from gdcore.evaluation import evaluate

__all__ = [
    "DivergenceError",
    "LinearRegression",
    "LogisticRegression",
    "__version__",
    "diagnostics",
    "evaluate",
    "load",
    "metrics",
    "model_selection",
    "plot",
    "preprocessing",
    "reference",
    "show_config",
]
