"""From a raw table to a numeric matrix."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gdcore._estimator import Estimator
from gdcore._features import column_attributes, require_same_columns
from gdcore._numbers import Floats
from gdcore._text import listed, number
from gdcore.evaluation._columns import Column, Kind, RawTable, read_table

# Beyond a few levels, those with under some rows share a column, and so do all but the commonest.
_FEW_LEVELS = 20
_LEAST_ROWS = 5
_MOST_LEVELS = 500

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


class _Levels(NamedTuple):
    """One-hot encoding of a column."""

    codes: dict[str | None, int]
    encoder: OneHotEncoder
    shares: Floats  # of the training rows, by code

    @classmethod
    def fit(cls, levels: list[str | None], positions: NDArray[np.intp]) -> "_Levels":
        codes = {
            level: k for k, level in enumerate(sorted(levels, key=lambda v: (v is None, v or "")))
        }
        encoder = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            min_frequency=_LEAST_ROWS if len(levels) > _FEW_LEVELS else None,
            max_categories=_MOST_LEVELS,
        ).set_output(transform="default")
        coded = _coded(codes, levels, positions)
        return cls(codes, encoder.fit(coded), np.bincount(coded[:, 0]) / len(coded))

    def transform(self, column: Column) -> Any:
        coded = _coded(self.codes, *column.levels())
        marks = sparse.csr_array(self.encoder.transform(coded))
        if not self.pooled() and coded.min() < 0:
            marks += sparse.csr_array(coded < 0) @ sparse.csr_array(self.shares[None])
        return marks[:, 1:] if len(self.codes) == 2 else marks

    def pooled(self) -> set[int]:
        rare = self.encoder.infrequent_categories_[0]
        return set() if rare is None else set(rare.tolist())

    def names(self) -> list[str]:
        pooled = self.pooled()
        own = [level or "(missing)" for level, code in self.codes.items() if code not in pooled]
        return own[len(self.codes) == 2 :] + ["(rare)"] * bool(pooled)

    def note(self) -> str:
        note = f"one-hot encoded, {len(self.codes)} levels"
        note += ", one of them for missing values" * (None in self.codes)
        if pooled := self.pooled():
            return f"{note}; the {len(pooled):,} rarest share a column with any unseen level"
        return f"{note}; an unseen level counts as their average"


def _coded(
    codes: dict[str | None, int], levels: list[str | None], positions: NDArray[np.intp]
) -> NDArray[Any]:
    return np.array([codes.get(level, -1) for level in levels])[positions, None]


class TableEncoder(TransformerMixin, Estimator):  # type: ignore[misc]
    """Impute and encode a table as users hold it. docs/evaluation.md lists the rules.

    Parameters
    ----------
    allow_sparse : bool
        Whether the result may be sparse, as it then is if it has many levels.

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

    def __init__(self, *, allow_sparse: bool = True) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, mean and levels from these rows."""
        table = read_table(X)
        kinds: dict[int, Kind] = {}
        encodings, notes = {}, {}
        for j, column in enumerate(table.columns):
            kind = column.kind()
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
            if len(levels) > max(_FEW_LEVELS, present / 2):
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

        numbers = _numbers(table, kinds)
        gaps = np.isnan(numbers).sum(axis=0)
        imputer = SimpleImputer(add_indicator=bool(gaps.any()), copy=False).set_output(
            transform="default"
        )
        means = imputer.fit(numbers).statistics_ if kinds else []
        for (j, kind), count, mean in zip(kinds.items(), gaps, means, strict=True):
            filled = (
                f"; {count:,} missing, filled with the mean ({number(mean)}) and marked in a "
                "column of their own"
            )
            notes[j] = _READINGS[kind] + filled * bool(count)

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
        fitted["notes_"] = {sources[j]: notes[j] for j in sorted(notes)}
        self._replace_fit(fitted | column_attributes(table))
        return self

    def transform(self, X: Any) -> Any:
        """Return the numbers, then the marks for missing ones, then the levels."""
        check_is_fitted(self, "outputs_")
        table = read_table(X)
        require_same_columns(table, self.n_features_in_, self._labels, type(self).__name__)
        numbers = _numbers(table, self._kinds)
        if self._imputer.add_indicator or np.isnan(numbers).any():
            numbers = self._imputer.transform(numbers)
        levels = [encoding.transform(table.columns[j]) for j, encoding in self._levels.items()]
        if not levels:
            return numbers
        if self.allow_sparse and len(self.outputs_) > max(
            100, 4 * (numbers.shape[1] + len(levels))
        ):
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


def _numbers(table: RawTable, kinds: dict[int, Kind]) -> Floats:
    numbers = np.empty((table.shape[0], len(kinds)), order="F")
    for k, (j, kind) in enumerate(kinds.items()):
        numbers[:, k] = table.columns[j].numbers(kind)
        if np.isinf(numbers[:, k]).any():
            raise ValueError(
                f"Column {table.columns[j].name!r} of X contains infinity. Drop those rows, or "
                "mark the values as missing with NaN."
            )
    return numbers
