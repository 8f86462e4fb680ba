"""One-hot encoding of a column, and what becomes of values that training never saw."""

import re
import unicodedata
from collections import Counter
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import bdtrc
from sklearn.preprocessing import OneHotEncoder

from gdcore._numbers import Floats
from gdcore._text import listed

# Beyond a few levels, those with under some rows share a column, and so do all but the commonest.
FEW_LEVELS = 20
_MIN_FREQUENCY = 5
_MAX_CATEGORIES = 500

# Unseen values are surprising at this multiple of the expected count, if chance cannot explain it.
_EXCESS = 2
_SIGNIFICANCE = 0.01

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")


class Levels(NamedTuple):
    """The fitted encoding. Pickles from release 0.2.0 have only the first three fields."""

    codes: dict[str | None, int]
    encoder: OneHotEncoder
    shares: Floats  # of the training rows, by code
    aliases: dict[str | Decimal, int] = {}  # noqa: RUF012 (never changed)
    # The chance of a new level, as the fraction of rows alone in theirs (Good 1953).
    unseen_probability: float = 1.0

    @classmethod
    def fit(cls, levels: list[str | None], positions: NDArray[np.intp]) -> "Levels":
        """Learn from the distinct levels, and each row's position among them."""
        codes = {
            level: k for k, level in enumerate(sorted(levels, key=lambda v: (v is None, v or "")))
        }
        encoder = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            min_frequency=_MIN_FREQUENCY if len(levels) > FEW_LEVELS else None,
            max_categories=_MAX_CATEGORIES,
        ).set_output(transform="default")
        coded = np.array([codes[level] for level in levels])[positions]
        counts = np.bincount(coded)
        forms = {code: _canonical(level) for level, code in codes.items() if level is not None}
        uses = Counter(forms.values())
        aliases = {form: code for code, form in forms.items() if uses[form] == 1}
        singletons = sum(counts[code] == 1 for code in forms)
        return cls(
            codes,
            encoder.fit(coded[:, None]),
            counts / len(coded),
            aliases,
            singletons / len(coded),
        )

    def transform(
        self, levels: list[str | None], positions: NDArray[np.intp]
    ) -> tuple[Any, list[str]]:
        """The marks, and in words what about these rows training gave no reason to expect."""
        codes = np.array([self._code(level) for level in levels])
        coded = codes[positions, None]
        marks = sparse.csr_array(self.encoder.transform(coded))
        surprises = []
        if codes.min() < 0:
            if not self.pooled():
                marks += sparse.csr_array(coded < 0) @ sparse.csr_array(self.shares[None])
            counts = np.bincount(positions)
            unseen = {levels[k]: int(counts[k]) for k in np.flatnonzero(codes < 0)}
            surprises = self._surprises(unseen, len(positions))
        return marks[:, 1:] if len(self.codes) == 2 else marks, surprises

    def _code(self, level: str | None) -> int:
        if level is None or level in self.codes:
            return self.codes.get(level, -1)
        return self.aliases.get(_canonical(level), -1)

    def _surprises(self, unseen: dict[str | None, int], n_rows: int) -> list[str]:
        treatment = "a rare level" if self.pooled() else "the average level"
        gaps = unseen.pop(None, 0)
        surprises = [new_gaps(gaps, n_rows, treatment)] if gaps else []
        count, probability = sum(unseen.values()), self.unseen_probability
        if (
            count > _EXCESS * probability * n_rows
            and bdtrc(count - 1, n_rows, probability) < _SIGNIFICANCE
        ):
            surprises.append(
                f"has values that training never saw in {count:,} of {n_rows:,} rows: "
                f"{listed(list(unseen), 5)}. Each counts as {treatment}. Check their spelling, or "
                "fit again on rows that have them."
            )
        return surprises

    def pooled(self) -> set[int]:
        """The codes of the rare levels, which share a column."""
        rare = self.encoder.infrequent_categories_[0]
        return set() if rare is None else set(rare.tolist())

    def names(self) -> list[str]:
        """One for each column of marks."""
        pooled = self.pooled()
        own = [level or "(missing)" for level, code in self.codes.items() if code not in pooled]
        return own[len(self.codes) == 2 :] + ["(rare)"] * bool(pooled)

    def note(self) -> str:
        """The encoding in words."""
        note = f"one-hot encoded, {len(self.codes)} levels"
        note += ", one of them for missing values" * (None in self.codes)
        if pooled := self.pooled():
            return f"{note}; the {len(pooled):,} rarest share a column with any unseen level"
        return f"{note}; an unseen level counts as their average"


def new_gaps(count: int, n_rows: int, treatment: str) -> str:
    """What to say of a column that was complete in training."""
    return (
        f"is missing in {count:,} of {n_rows:,} rows, but never was in training. Each gap counts "
        f"as {treatment}. Fill them in, or fit again on rows that have gaps."
    )


def _canonical(level: str) -> str | Decimal:
    """The same for levels that differ only in case, or in their form as a number."""
    level = unicodedata.normalize("NFC", level).casefold()
    return Decimal(level) if _NUMBER.fullmatch(level) else level
