"""What `evaluate` returns."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from importlib.util import find_spec
from textwrap import fill
from typing import Any

from gdcore._files import write_atomically
from gdcore._numbers import Rows
from gdcore._text import aligned, listed, number
from gdcore.diagnostics import CoefficientTable
from gdcore.evaluation._bootstrap import LEVEL
from gdcore.evaluation._goals import TITLES, Answers
from gdcore.evaluation._page import render


@dataclass(repr=False, eq=False)
class Evaluation:
    """A model, its honest scores, and what was noticed on the way.

    Attributes
    ----------
    model : estimator
        Fitted on the training rows, so the scores are its own. It takes raw rows like those of X,
        and `predict` applies the threshold. Its probabilities are for the true class shares.
    test_scores, validation_scores, train_scores : dict
        By metric name, with those that suit the data first.
    baseline_scores : dict
        What the best constant for the training rows scores on the test rows.
    intervals : dict
        95% bootstrap intervals for the test scores.
    findings : dict
        Sentences under "duplicates", "leakage", "overfitting", "drift", "underfitting",
        "collinearity", "outliers" and "few rows", for those that apply.
    columns : dict
        What was done to each column of X.
    best_params : dict
    search : GridSearchCV or None
    threshold, pos_label : for two classes, and otherwise None
    coefficients : CoefficientTable or None
    rows : dict
        The row numbers of "train", "validation" and "test", in time order if there is one.
    """

    model: Any
    test_scores: dict[str, float]
    validation_scores: dict[str, float]
    train_scores: dict[str, float]
    baseline_scores: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    findings: dict[str, str]
    columns: dict[Hashable, str]
    best_params: dict[str, Any]
    search: Any
    threshold: float | None
    pos_label: Any
    coefficients: CoefficientTable | None
    rows: dict[str, Rows]
    title: str
    method: list[str]
    _classes: list[Any] | None
    _answers: dict[str, Answers]

    _NOTHING_FOUND = "None of the checks found a problem."

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the report as one self-contained page, and write it to `path` if that is given.

        It needs the `plot` extra.
        """
        page = render(self, whole_page=True)
        if path is not None:
            write_atomically(path, page)
        return page

    def _repr_html_(self) -> str | None:
        return (
            render(self, whole_page=False)
            if find_spec("jinja2") and find_spec("matplotlib")
            else None
        )

    def __repr__(self) -> str:
        findings = list(self.findings.values()) or [self._NOTHING_FOUND]
        notes = [f"{listed(names, 8)}: {note}" for note, names in self._columns_by_note().items()]
        sections = {
            "Findings": _bullets(findings),
            self._scores_heading(): aligned(self._score_cells()),
            "Method": _bullets(self.method),
            "Columns": _bullets(notes),
        }
        return "\n\n".join([self.title, *(f"{name}\n{text}" for name, text in sections.items())])

    def _scores_heading(self) -> str:
        if self.pos_label is None:
            return "Scores"
        return f"Scores, with {self.pos_label!r} as the positive class"

    def _score_cells(self) -> list[list[str]]:
        parts = (self.train_scores, self.validation_scores, self.test_scores)
        rows = [
            [
                TITLES[name],
                *(number(part[name]) for part in parts),
                " to ".join(map(number, self.intervals[name])),
                number(self.baseline_scores[name]),
            ]
            for name in self.test_scores
            if name != "mse"
        ]
        return [
            ["", "Train", "Validation", "Test", f"{LEVEL:.0%} interval", "Constant baseline"],
            *rows,
        ]

    def _columns_by_note(self) -> dict[str, list[Hashable]]:
        grouped: dict[str, list[Hashable]] = {}
        for name, note in self.columns.items():
            grouped.setdefault(note, []).append(name)
        return grouped


def _bullets(lines: list[str]) -> str:
    return "\n".join(
        fill(line, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        for line in lines
    )
