"""The training rows, raw and encoded."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gdcore._config import thread_count
from gdcore._features import as_features
from gdcore._linear_model import LinearModel
from gdcore._moments import measure
from gdcore.diagnostics import CoefficientTable, coefficient_table
from gdcore.evaluation._columns import read_table
from gdcore.evaluation._copies import as_matrix
from gdcore.evaluation._encoder import Output, TableEncoder
from gdcore.evaluation._goals import Answers
from gdcore.evaluation._leaks import Design
from gdcore.evaluation._priors import PriorCorrectedClassifier
from gdcore.evaluation._steps import is_table
from gdcore.model_selection import GridSearchCV
from gdcore.model_selection._sample import Sample, Subset

_MOST_COMPARED = 1000  # columns whose cross products the findings may use


class Prepared(NamedTuple):
    """There is no encoder for a sparse X, or for a pipeline that reads the raw columns."""

    raw: Subset
    encoded: Sample
    encoder: TableEncoder | None
    notes: dict[Hashable, str]

    @classmethod
    def of(cls, model: Any, train: Subset, *, encode: bool) -> "Prepared":
        """Fit the encoder, if there is to be one."""
        X, encoder = train.X, None
        if encode:
            encoder = TableEncoder(allow_sparse=get_tags(model).input_tags.sparse)
            encoder._for_splits_of(train.whole.X).set_output(transform="default")
            X, notes = encoder.fit_transform(X), encoder.notes_
        else:
            names = getattr(X, "columns", range(np.shape(X)[1])) if is_table(X) else ["X"]
            notes = dict.fromkeys(names, "passed to the model as it is")
            if not sparse.issparse(X):  # a step may write to X, so each gets a fresh copy
                return cls(train, train, None, notes)
        return cls(train, Sample(X, train.y, train.groups, train.params), encoder, notes)

    def transform(self, rows: Subset) -> Any:
        """Other rows as the model sees them."""
        if rows is self.raw:
            return self.encoded.X
        return rows.X if self.encoder is None else self.encoder.transform(rows.X)

    def before(self, model: Any) -> Any:
        """The model behind the encoder."""
        return (
            model
            if self.encoder is None
            else Pipeline([("encode", self.encoder), ("model", model)])
        )

    def tune(
        self, model: Any, param_grid: Any, options: dict[str, Any], *, corrected: bool
    ) -> tuple[GridSearchCV, dict[str, Any]]:
        """Return the search and its best parameters. Each fold fits an encoder of its own."""
        # On complete numbers every encoder does the same, so the folds can be views.
        in_folds = self.encoder and not all(output.numeric for output in self.encoder.outputs_)
        prefix = "model__" * bool(in_folds)
        model = PriorCorrectedClassifier(model) if corrected else model
        grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
        grids = [{prefix + name: values for name, values in grid.items()} for grid in grids]
        search = GridSearchCV(
            self.before(model) if in_folds else model, grids, refit=False, **options
        )
        search._fit_sample(self.raw if in_folds else self.encoded)
        return search, {
            name.removeprefix(prefix): value.item() if isinstance(value, np.generic) else value
            for name, value in search.best_params_.items()
        }

    def design(self, train: Answers) -> Design:
        """What the findings look at."""
        X, outputs = self.encoded.X, self.encoder.outputs_ if self.encoder else None
        if sparse.issparse(X) and not outputs:
            outputs = [Output(f"x{j}", j, True) for j in range(X.shape[1])]
        elif not outputs:
            X, outputs = self._readable(X)
        features, target = as_features(X, thread_count()), train.actual.astype(float)
        products = len(outputs) <= _MOST_COMPARED
        return Design(
            X, outputs, measure(features, target, None, thread_count(), products=products)
        )

    def _readable(self, X: Any) -> tuple[Any, list[Output]]:
        """Raw columns encoded, less those that only the user's own steps can read."""
        if is_table(X):
            with suppress(TypeError, ValueError):
                encoder = TableEncoder().set_output(transform="default")
                return encoder.fit_transform(read_table(X).readable()), encoder.outputs_
        return np.zeros((self.raw.n_rows, 1)), [Output("", "", False)]

    def matrices(self, parts: list[Subset], seen: list[Any]) -> list[Any]:
        """The parts as numbers, given what the model saw of them. Empty if it cannot be done."""
        if self.encoder or sparse.issparse(seen[0]):
            return seen
        try:
            matrix = as_matrix(self.raw.whole.X)
        except (TypeError, ValueError):  # only the user's own steps can read these columns
            return []
        return [matrix[part.rows] for part in parts]

    def coefficients(self, fitted: Any, pos_label: Any, *, plain: bool) -> CoefficientTable | None:
        """With standard errors only for a `plain` fit: untuned, on independent rows."""
        if not isinstance(fitted, LinearModel):
            return None
        rows = self.encoded
        table = coefficient_table(
            fitted, rows.features, rows.y if plain else None, rows.weights, pos_label=pos_label
        )
        if self.encoder:
            names = ["intercept"] * fitted.fit_intercept + [*self.encoder.get_feature_names_out()]
            table["name"] = np.resize(np.array(names, object), len(table["name"]))
        if not plain:
            direction = table.note.rpartition("No standard errors")[0]
            table.note = (
                f"{direction}No standard errors: they do not hold after tuning, or for rows that "
                "depend on each other."
            )
        return table
