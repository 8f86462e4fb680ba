"""From a raw table to a numeric matrix."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gdcore._estimator import Estimator
from gdcore._features import column_attributes, require_same_columns
from gdcore._numbers import Floats
from gdcore._text import listed, number
from gdcore.evaluation._columns import Kind, RawTable, as_block, read_table
from gdcore.evaluation._dates import Spelling
from gdcore.evaluation._levels import FEW_LEVELS, new_gaps
from gdcore.evaluation._levels import Levels as _Levels  # the name in pickles from release 0.2.0

_READINGS = {
    "number": "numeric",
    "number as text": "text read as numbers",
    "date": "date, as days since 1970",
    "duration": "duration, in days",
}


class Output(NamedTuple):
    """A column of the matrix."""

    name: str
    source: Hashable
    numeric: bool  # as opposed to a mark for a level or for a missing value


class TableEncoder(TransformerMixin, Estimator):  # type: ignore[misc]
    """Impute and encode a table as users hold it. docs/evaluation.md lists the rules.

    Parameters
    ----------
    allow_sparse : bool
        Whether the result may be sparse, as it then is for many levels or a sparse frame.

    Attributes
    ----------
    notes_ : dict
        What is done to each column, in words.
    outputs_ : list
        The name and source of each column of the result.
    """

    allow_sparse: bool
    notes_: dict[Hashable, str]
    outputs_: list[Output]
    _kinds: dict[int, Kind]
    _imputer: Any
    _levels: dict[int, _Levels]
    _spellings: Mapping[int, Spelling] = {}  # none in pickles from release 0.2.0
    _keeps_sparse: bool = False  # likewise
    _whole_spellings: Mapping[int, Spelling] | None = None  # set by `_for_splits_of`

    def __init__(self, *, allow_sparse: bool = True) -> None:
        self._keep_parameters(locals())

    def _for_splits_of(self, X: Any) -> Self:
        """Serve the parts and folds of X, as will any clone, until `_for_new_rows`.

        Dates are then read as in all of X, since a part may be ambiguous where the whole is not.
        And there is no warning of values that a split happens to keep from training.
        """
        self._whole_spellings = _find_spellings(read_table(X))
        return self

    def _for_new_rows(self) -> Self:
        """Keep the fit, and be an ordinary encoder again."""
        self._whole_spellings = None
        return self

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        if self._whole_spellings is not None:
            clone._whole_spellings = self._whole_spellings
        return clone

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, mean and levels from these rows."""
        table = read_table(X)
        kinds: dict[int, Kind] = {}
        encodings, notes = {}, {}
        spellings = self._whole_spellings
        if spellings is None:
            spellings = _find_spellings(table)
        for j, column in enumerate(table.columns):
            kind = column.kind_under(spellings.get(j))
            if kind == "empty":
                notes[j] = "left out: every training value is missing"
                continue
            if kind != "category":
                kinds[j] = kind
                continue
            levels, positions = column.levels()
            present = len(positions) - (
                np.sum(positions == levels.index(None)) if None in levels else 0
            )
            if len(levels) > max(FEW_LEVELS, present / 2):
                notes[j] = (
                    f"left out as an identifier or free text: {len(levels):,} different values in "
                    f"{len(positions):,} rows"
                )
            else:
                encodings[j] = _Levels.fit(levels, positions)
                notes[j] = encodings[j].note()
        if not kinds and not encodings:
            raise ValueError(
                f"No column of X can be used: {listed([c.name for c in table.columns])} are empty, "
                "or hold a different text in most rows. Turn text into numbers first, for example "
                "with sklearn.feature_extraction.text.TfidfVectorizer."
            )

        keep_sparse = self.allow_sparse and table.is_sparse
        numbers, gaps = _numbers(table, kinds, spellings, keep_sparse=keep_sparse)
        imputer = SimpleImputer(add_indicator=bool(gaps.any()), copy=False).set_output(
            transform="default"
        )
        means = imputer.fit(numbers).statistics_ if kinds else []
        for (j, kind), count, mean in zip(kinds.items(), gaps, means, strict=True):
            filled = (
                f"; {count:,} missing, filled with the mean ({number(mean)}) and marked in a "
                "column of their own"
            )
            spelled = spellings[j].note() if j in spellings else ""
            notes[j] = _READINGS[kind] + spelled + filled * bool(count)

        sources = [column.name for column in table.columns]
        names = [str(name) if table.labels else f"x{name}" for name in sources]
        outputs = [Output(names[j], sources[j], True) for j in kinds]
        outputs += [
            Output(f"{names[j]} is missing", sources[j], False)
            for j, count in zip(kinds, gaps, strict=True)
            if count
        ]
        outputs += [
            Output(f"{names[j]} = {level}", sources[j], False)
            for j, levels in encodings.items()
            for level in levels.names()
        ]
        fitted = {"_kinds": kinds, "_imputer": imputer, "_levels": encodings, "outputs_": outputs}
        fitted |= {"_spellings": spellings, "_keeps_sparse": keep_sparse}
        fitted["notes_"] = {sources[j]: notes[j] for j in sorted(notes)}
        self._replace_fit(fitted | column_attributes(table))
        return self

    def transform(self, X: Any) -> Any:
        """Return the numbers, then the marks for missing ones, then the levels."""
        check_is_fitted(self, "outputs_")
        table = read_table(X)
        require_same_columns(table, self.n_features_in_, self._labels, type(self).__name__)
        numbers, gaps = _numbers(
            table, self._kinds, self._spellings, keep_sparse=self._keeps_sparse
        )
        surprises = []
        if gaps.any():
            marked = self._imputer.indicator_.features_ if self._imputer.add_indicator else []
            sources = list(self._kinds)
            surprises = [
                (sources[k], new_gaps(gaps[k], table.shape[0], "the training mean"))
                for k in np.flatnonzero(gaps)
                if k not in marked
            ]
        if self._imputer.add_indicator or surprises:
            numbers = self._imputer.transform(numbers)
        levels = []
        for j, encoding in self._levels.items():
            marks, unexpected = encoding.transform(*table.columns[j].levels())
            levels.append(marks)
            surprises += [(j, what) for what in unexpected]
        if self._whole_spellings is None:
            for j, what in surprises:
                # Past the wrapper that `set_output` puts around this method.
                warnings.warn(f"Column {table.columns[j].name!r} of X {what}", stacklevel=3)
        if not levels:
            return numbers
        many_levels = len(self.outputs_) > max(100, 4 * (numbers.shape[1] + len(levels)))
        if self._keeps_sparse or (self.allow_sparse and many_levels):
            return sparse.hstack([sparse.csr_array(numbers), *levels], format="csr")
        return np.hstack([numbers, *(block.toarray() for block in levels)])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The names of the result's columns."""
        check_is_fitted(self, "outputs_")
        return np.array([output.name for output in self.outputs_], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _find_spellings(table: RawTable) -> dict[int, Spelling]:
    return {j: found for j, column in enumerate(table.columns) if (found := column.spelling())}


def _numbers(
    table: RawTable, kinds: dict[int, Kind], spellings: Mapping[int, Spelling], *, keep_sparse: bool
) -> tuple[Any, NDArray[np.intp]]:
    """The matrix, with NaN for gaps, and how many of them each column has."""
    gaps = []

    def read(j: int) -> Floats:
        column = table.columns[j]
        column.require_kind(kinds[j])
        values = column.numbers(kinds[j], spellings.get(j, Spelling()))
        if np.isinf(values).any():
            raise ValueError(
                f"Column {column.name!r} of X contains infinity. Drop those rows, or mark the "
                "values as missing with NaN."
            )
        gaps.append(np.count_nonzero(np.isnan(values)))
        return values

    numbers = as_block(map(read, kinds), (table.shape[0], len(kinds)), keep_sparse=keep_sparse)
    return numbers, np.array(gaps, np.intp)
