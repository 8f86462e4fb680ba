"""What a fit tells its user: progress, warnings and advice."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sklearn.exceptions import ConvergenceWarning

from gdcore._errors import DivergenceError
from gdcore._settings import Settings

TRANSLATIONS = {
    "C": "with n rows, use l2 = 1 / (2·C·n), or l1 = 1 / (C·n) for an L1 penalty.",
    "alpha": "use l2 = alpha / n for Ridge with n rows, or l1 = 2·alpha for Lasso.",
    "l1_ratio": "for ElasticNet, use l1 = 2·alpha·l1_ratio and l2 = alpha·(1 - l1_ratio).",
    "penalty": "set the strengths l1 and l2; both together are an elastic net.",
    "max_iter": "use max_epochs.",
    "eta0": "use learning_rate.",
}


@contextmanager
def progress_bar(settings: Settings) -> Iterator[Callable[[int, float], None]]:
    """Yield what the core calls after each epoch."""
    from tqdm.auto import tqdm  # noqa: PLC0415 (slow to import, and rarely wanted)

    with tqdm(total=settings.max_epochs, unit="epoch") as bar:

        def advance(epoch: int, loss: float) -> None:
            bar.set_postfix_str(f"loss={loss:.6g}", refresh=False)
            bar.update(epoch - bar.n)

        yield advance
        bar.total = bar.n


def divergence(learning_rate: object, epoch: int, limit: float) -> DivergenceError:
    """Return the error for a rate that was too large, where `limit` is known to be safe."""
    unit = 10.0 ** math.floor(math.log10(limit))
    stable_rate = float(f"{math.floor(limit / unit) * unit:.0e}")
    error = DivergenceError(
        f"Descent diverged in epoch {epoch}: the rate of {learning_rate} is too large for this "
        f"data. Use learning_rate={stable_rate:g} or less, or leave it at 'auto'."
    )
    error.stable_rate = stable_rate
    return error


def judge(outcome: str, epochs: int, settings: Settings) -> bool:
    """Return whether the fit converged, and warn if it was meant to but did not."""
    if outcome in ("converged", "stopped early"):
        return True
    if settings.tol is None:
        return False
    if outcome == "separated":
        message = (
            "The classes are separable, in all rows or in some. Under separation the coefficients "
            "have no finite optimum, so their size means nothing. Set l2 above 0, or to 'auto'."
        )
    else:
        advice = ["raise max_epochs"] if outcome == "out of epochs" else []
        if settings.descent and settings.descent.learning_rate:
            advice.append("leave learning_rate at 'auto'")
        advice.append("use solver='auto'" if settings.descent else "raise the penalty or tol")
        what = "did not reach the optimum in" if outcome == "out of epochs" else "stalled after"
        message = f"The fit {what} {epochs} epochs. To converge, {', or '.join(advice)}."
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
    return False
