"""From a raw table to a report, with no way to leak. `gdcore.evaluate` is the entry point."""

from gdcore.evaluation._encoder import TableEncoder
from gdcore.evaluation._procedure import evaluate
from gdcore.evaluation._result import Evaluation

__all__ = ["Evaluation", "TableEncoder", "evaluate"]
