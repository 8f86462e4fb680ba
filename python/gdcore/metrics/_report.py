"""The table of each class's scores."""

from typing import Any

from gdcore.metrics._confusion import tally
from gdcore.metrics._inputs import listed_classes

_METRICS = ("precision", "recall", "f1-score")


def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """Precision, recall, F1 and support for each class, and their averages, as text or a dict."""
    everything = tally(y_true, y_pred, sample_weight)
    counts = everything if labels is None else everything.of(listed_classes(labels))
    names = [str(name) for name in (counts.classes if target_names is None else target_names)]
    if len(names) != len(counts.classes):
        raise ValueError(f"There are {len(counts.classes)} classes, but {len(names)} target_names.")

    def scores(average: str | None) -> list[Any]:
        return [counts.average(metric, average, zero_division) for metric in _METRICS]

    classes = list(zip(names, zip(*scores(None), counts.actual, strict=True), strict=True))
    means = {
        f"{average} avg": (*scores(average), counts.actual.sum())
        for average in ("micro", "macro", "weighted")
    }
    if set(counts.classes) >= set(everything.classes):
        means = {"accuracy": (None, None, *means.pop("micro avg")[2:])} | means
    if output_dict:
        return {
            name: row[2]
            if row[0] is None
            else dict(zip((*_METRICS, "support"), map(float, row), strict=True))
            for name, row in [*classes, *means.items()]
        }

    width = max(*map(len, names), len("weighted avg"), digits)

    def line(name: str, cells: list[Any]) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def block(rows: Any) -> str:
        support = int if sample_weight is None else float
        return "".join(
            line(
                name, [*("" if v is None else f"{v:.{digits}f}" for v in row[:3]), support(row[3])]
            )
            for name, row in rows
        )

    return "\n".join([line("", [*_METRICS, "support"]), block(classes), block(means.items())])
