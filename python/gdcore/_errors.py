"""Exceptions. The core raises the private ones, and the estimators put them into users' terms."""


class DivergenceError(ValueError, ArithmeticError):
    """Descent ran away from the optimum because `learning_rate` is too large.

    Attributes
    ----------
    stable_rate : float
        A rate that is safe for the same data and settings.
    """

    stable_rate: float


class NotFiniteError(ValueError):
    """Some values are missing or infinite."""


class RunawayError(Exception):
    """Its arguments are the epoch, and the largest rate known to be safe."""


class UnusableColumnError(Exception):
    """Its arguments are the column's position, one past the last for y, and the reason."""
