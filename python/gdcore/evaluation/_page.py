"""An evaluation as HTML."""

from __future__ import annotations

import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from gdcore import plot
from gdcore._extras import import_extra
from gdcore._labels import Labels
from gdcore._text import listed
from gdcore.plot._canvas import literal

if TYPE_CHECKING:
    from gdcore.evaluation._result import Evaluation

_MOST_COEFFICIENTS = 25


def render(result: Evaluation, *, whole_page: bool) -> str:
    """A page, or a fragment for a notebook. Every value is escaped."""
    jinja = import_extra("jinja2", "plot")
    environment = jinja.Environment(
        loader=jinja.PackageLoader("gdcore.evaluation", "."), autoescape=True, trim_blocks=True
    )
    return str(
        environment.get_template("page.html").render(
            whole_page=whole_page,
            result=result,
            scores=result._score_cells(),
            pictures={title: _as_svg(draw) for title, draw in _pictures(result).items()},
            coefficients=_largest_coefficients(result),
            columns={listed(names, 200): note for note, names in result._columns_by_note().items()},
        )
    )


def _pictures(result: Evaluation) -> dict[str, Callable[..., Any]]:
    test, validation = result._answers["test"], result._answers["validation"]
    if result._classes is None:
        return {"Residuals on the test rows": partial(plot.residuals, test.actual, test.predicted)}
    labels = [Labels(np.array(result._classes, object), positions) for positions in test[:2]]
    pictures: dict[str, Callable[..., Any]] = {}
    if result.threshold is not None:
        positive = result._classes.index(result.pos_label)
        on_test, on_validation = (
            {
                "y_true": part.actual == positive,
                "y_score": part.scores,
                "sample_weight": part.weights,
            }
            for part in (test, validation)
        )
        curves = {
            "Precision and recall on the test rows": partial(plot.precision_recall, **on_test),
            "ROC curve on the test rows": partial(plot.roc, **on_test),
            "The threshold, on the validation rows": partial(
                plot.threshold_scores, **on_validation, threshold=result.threshold
            ),
        }
        pictures = {
            f"{caption}, for {result.pos_label!r}": partial(_for_class, draw, result.pos_label)
            for caption, draw in curves.items()
        }
    return pictures | {
        "Confusion matrix of the test rows": partial(
            plot.confusion_matrix, *labels, sample_weight=test.weights
        )
    }


def _for_class(draw: Callable[..., Any], label: Any, ax: Any) -> None:
    draw(ax=ax).set_title(f"Positive class: {literal(label)}")


def _as_svg(draw: Callable[..., Any]) -> str:
    figure = import_extra("matplotlib.figure", "plot").Figure((4.6, 3.8), layout="constrained")
    buffer = BytesIO()
    # Text stays text, for the browser to set in fonts that matplotlib may lack.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "gdcore"}
    with import_extra("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(ax=figure.subplots())
        figure.savefig(
            buffer,
            format="svg",
            bbox_inches="tight",
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    return b64encode(buffer.getvalue()).decode()


def _largest_coefficients(result: Evaluation) -> list[list[str]]:
    table = result.coefficients
    if table is None:
        return []
    order = np.argsort(-np.nan_to_num(abs(table["standardized"]), nan=-1), kind="stable")
    return type(table)(
        {key: values[order[:_MOST_COEFFICIENTS]] for key, values in table.items()}
    ).cells()
