"""A progress bar that appears only once a run has turned out to be long."""

from time import monotonic
from typing import Any, Self

from gdcore.model_selection._sample import Sample

PATIENCE = 3.0  # seconds


class Progress:
    """Counts fits. `verbose` above 0 shows the bar at once, and below 0 never."""

    def __init__(self, total: int, verbose: int, sample: Sample) -> None:
        self.total = total
        self._done = 0
        self._bar: Any = None
        # An inner search leaves the bar to the outer one.
        silent = verbose < 0 or (sample.rows is not None and not verbose)
        self._show_at = float("inf") if silent else monotonic() + PATIENCE * (not verbose)

    def advance(self) -> None:
        """Count a fit."""
        self._done += 1
        if self._bar is not None:
            self._bar.update()
        elif monotonic() >= self._show_at:
            from tqdm.auto import tqdm  # noqa: PLC0415 (slow to import, and rarely wanted)

            self._bar = tqdm(total=self.total, initial=self._done, unit="fit")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
