"""Ways to look inside a model."""

from gdcore.diagnostics._bias_variance import BiasVariance, bias_variance
from gdcore.diagnostics._coefficients import CoefficientTable, coefficient_table
from gdcore.diagnostics._trace import Trace, trace_step

__all__ = [
    "BiasVariance",
    "CoefficientTable",
    "Trace",
    "bias_variance",
    "coefficient_table",
    "trace_step",
]
