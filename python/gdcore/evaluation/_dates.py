"""Dates held as text: which spelling a column uses, and its values as days since 1970."""

import datetime
import re
from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gdcore._numbers import Floats

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_DAY = datetime.timedelta(1)

# The formats are for `strptime`, of what `_split` leaves. That writes "March" as "m3", since the
# names that %b reads depend on the locale.
_ORDERS = ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
_FORMATS = (
    *(order.replace("/", mark) for mark in "-/." for order in _ORDERS),
    *("%d m%m %Y", "m%m %d %Y", "%Y m%m %d", "%d m%m %y", "m%m %d %y", "%Y年%m月%d日"),
)
_MONTH_FORMATS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "m%m %Y", "%Y m%m")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: f"m{k}"
    for k, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_ZONE_HOURS = {
    **{"": 0, "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "ist": 5.5, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10, "pst": -8, "pdt": -7},
    **{"mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5, "edt": -4},
}
_TIME = re.compile(
    r"(?:,? (?:at |- )?|[t:])(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m)"
    r"(?P<rest>(?::\d\d){0,2}(?:[.,]\d+)?)(?: ?(?P<half>[ap])\.?m\.?)? ?(?P<zone>[a-z]{0,5})"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: [a-z]+| \(.*\))?)?(?= \d{4}$|$)"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b( of)?")
_RANGE_OF_DAYS = re.compile(r"[a-z]+\.? \d\d? ?[-\u2013] ?\d\d?")  # "May 19-23" is not in 2023
_THREE_FIELDS = re.compile(r"m?\d{1,4}(\D)m?\d\d?\D\d{1,4}日?")
_NONZERO_DIGIT = re.compile(r"[1-9]")
_PADDED = re.compile(r"\b0\d\b")

_PROBED = 100  # values that show whether a column is worth parsing
_DATES_PER_WORD = 2  # with fewer, the words are levels and not gaps
_MOSTLY = 0.9  # the fraction of dates at which any other value is a mistake
USUAL_YEARS = range(1600, 2300)
_FIRST_YEAR = 1950  # of the hundred that two digits usually stand for (RFC 5280)
FEW_VALUES = 20  # so few different values may well be codes


class Spelling(NamedTuple):
    """How a column writes its dates. ISO 8601 is read under every spelling."""

    format: str = _FORMATS[0]
    first_year: int = _FIRST_YEAR  # of the hundred that two digits stand for
    gaps: frozenset[str] = frozenset()  # the column's own words for a missing date

    def days(self, text: str) -> float | None:
        """Since 1970, or None if it is spelled otherwise. No time zone means UTC."""
        moment = _iso(text)
        if moment is not None:
            return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH) / _DAY
        part, time = _split(text)
        date = _date(part, self.format, self.first_year) or _date(part, _FORMATS[0])
        fraction = _fraction_of_day(time) if time else 0.0
        if date is None or fraction is None:
            return None
        return (date - _EPOCH.date()).days + fraction

    def note(self) -> str:
        """What was inferred, to follow the column's description."""
        if self.format in _MONTH_FORMATS:
            return "; a month counts as its first day"
        note = {"%d": "; read day first", "%m": "; read month first"}.get(self.format[:2], "")
        years = f"; two-digit years are {self.first_year} to {self.first_year + 99}"
        return note + years * ("%y" in self.format)


def find_spelling(texts: list[str], name: Hashable) -> Spelling | None:
    """The spelling of a column's distinct texts, or None if they are not dates.

    Raises if they are dates that cannot be read without guessing.
    """
    words = frozenset(text.lower() for text in texts if not _NONZERO_DIGIT.search(text))
    texts = [text for text in texts if text.lower() not in words]
    if len(texts) <= _DATES_PER_WORD * len(words):
        return None
    if form := _month_format(texts):
        return Spelling(form, gaps=words)
    probed = texts[:: len(texts) // _PROBED + 1]
    if 2 * sum(map(_could_be_date, probed)) < len(probed):
        return None

    parts: dict[str, str] = {}  # each date without its time, and a text that has it
    n_iso, timed = 0, False
    for text in texts:
        if _iso(text):
            n_iso += 1
            continue
        part, time = _split(text)
        timed |= time is not None
        parts[part] = text
    if not parts:
        return Spelling(gaps=words)
    readings = _readings(parts, timed=timed)
    complete = {form: dates for form, dates in readings.items() if len(dates) == len(parts)}
    if complete:
        form = _only_format(complete, name, next(iter(parts.values())))
        return Spelling(form, _first_year(complete[form].values()), words)

    unread = set(parts).difference(*readings.values())
    n_values = len(parts) + n_iso
    if n_values <= FEW_VALUES or len(unread) > (1 - _MOSTLY) * n_values:
        return None
    usual = max(readings.values(), key=len, default={})
    odd = next(text for part, text in parts.items() if part not in usual)
    raise ValueError(
        f"Column {name!r} of X holds dates, but {odd!r} is not one, or is not spelled like the "
        "rest. Correct it, or convert the column to dates, or to a category if it holds codes."
    )


_Dates = dict[str, datetime.date]


def _month_format(texts: list[str]) -> str | None:
    """That of months such as 2019-03 or Mar 2019, which stand for their first days."""
    for form in _MONTH_FORMATS:
        if not _date(_split(texts[0])[0], form):
            continue
        dates = [date for text in texts if (date := _date(_split(text)[0], form))]
        if len(dates) == len(texts) and all(date.year in USUAL_YEARS for date in dates):
            seasons = all(date.month == date.year % 100 + 1 for date in dates)  # 2010-11
            semesters = any(text[-2] in "-/" for text in texts)  # 2010-1
            return None if form[:2] == "%Y" and (seasons or semesters) else form
    return None


def _could_be_date(text: str) -> bool:
    part = _split(text)[0]
    return bool(_iso(text)) or any(_date(part, form) for form in _formats_for(part))


def _formats_for(part: str) -> list[str]:
    """Those with its separator."""
    fields = _THREE_FIELDS.fullmatch(part)
    return [form for form in _FORMATS if fields[1] in form] if fields else []


def _readings(parts: Collection[str], *, timed: bool) -> dict[str, _Dates]:
    """What each format can read, unless that looks like codes or version numbers."""
    formats = {part: _formats_for(part) for part in parts}
    found = {
        form: {p: date for p in parts if form in formats[p] and (date := _date(p, form))}
        for form in _FORMATS
    }
    complete = {form: dates for form, dates in found.items() if len(dates) == len(parts)}
    fills_calendar = any(_fills_calendar(form, dates) for form, dates in complete.items())
    readings = {}
    for form, dates in found.items():
        # One slip such as 31/02/19 is no evidence that the year comes first.
        if form[:2] == "%y" and _MOSTLY <= len(found[f"%d{form[2:-2]}%y"]) / len(parts) < 1:
            continue
        if not dates or np.median([date.year for date in dates.values()]) // 1 not in USUAL_YEARS:
            continue
        like_codes = form == "%Y.%m.%d" or ("%y" in form and form[2] in "-.")
        if timed or not like_codes or (form in complete and fills_calendar):
            readings[form] = dates
    return readings


def _fills_calendar(form: str, dates: _Dates) -> bool:
    """Whether the likes of 3.11.12, 10-11-12 or 2019.3.1 vary as only dates do."""
    padded = any(map(_PADDED.search, dates))  # version numbers have no leading zeros
    many_days = len({date.day for date in dates.values()}) > FEW_VALUES
    if padded:
        return many_days or "%Y" in form or len({date.month for date in dates.values()}) == 12
    return many_days and form not in ("%m.%d.%y", "%y.%m.%d")


def _only_format(readings: dict[str, _Dates], name: Hashable, example: str) -> str:
    """Of formats that read every value, the one that is meant."""
    first, *others = readings
    # By custom a two-digit year comes last. Days mistaken for years would spread over decades.
    spans = {form: np.ptp(_years(dates.values())) for form, dates in readings.items()}
    rivals = [form for form in others if form[:2] != "%y" or spans[form] < spans[first]]
    if not rivals:
        return first
    rival = min(rivals, key=lambda form: form[:2] == "%y")
    fields = "day and year" if rival[:2] == "%y" else "day and month"
    raise ValueError(
        f"Column {name!r} of X holds ambiguous dates such as {example!r}: {fields} can be swapped "
        f"in every row. Convert it first, as with pandas.to_datetime(..., format={first!r}) or "
        f"format={rival!r}, or to a category if it holds codes."
    )


def _years(dates: Collection[datetime.date]) -> Floats:
    """The distinct years, in the centuries that keep them closest together."""
    years = np.unique([date.year for date in dates])
    last = np.diff(years, append=years[0] + 100).argmax()
    return np.where(years > years[last], years - 100.0, years)


def _first_year(dates: Collection[datetime.date]) -> int:
    """Centre the century on the data, so that births in 55 come before those in 85."""
    years = _years(dates)
    return int(years.min() - (99 - np.ptp(years)) // 2)


def _iso(text: str) -> datetime.datetime | None:
    if text[4:5] == "-":
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(text)
    return None


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """The date in the terms of `_FORMATS`, and the time of day."""
    text = " ".join(text.lower().split())
    time = _TIME.search(text)
    return _plain(text[: time.start()] + text[time.end() :] if time else text), time


@lru_cache(2**14)  # timestamps share their dates
def _plain(part: str) -> str:
    part = _ORDINAL.sub("", _WEEKDAY.sub("", part))
    fields = re.findall(r"[a-z]+|\d+", part)
    if any(field in _MONTHS for field in fields) and not _RANGE_OF_DAYS.fullmatch(part):
        return " ".join(_MONTHS.get(field, field) for field in fields)
    return part.replace(". ", ".").removesuffix(".")


@lru_cache(2**14)
def _date(part: str, form: str, first_year: int = _FIRST_YEAR) -> datetime.date | None:
    try:
        date = datetime.datetime.strptime(part, form).date()
        return date.replace(first_year + (date.year - first_year) % 100) if "%y" in form else date
    except ValueError:
        return None


def _fraction_of_day(time: re.Match[str]) -> float | None:
    """In UTC, so it may be negative or over 1."""
    hour = int(time["hour"])
    if time["zone"] not in _ZONE_HOURS or (time["half"] and hour > 12):
        return None
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] == "p")
    offset = _ZONE_HOURS[time["zone"]]
    if time["sign"]:
        offset = int(time["sign"] + "1") * (int(time["hours"]) + int(time["minutes"] or 0) / 60)
    moment = _iso(f"1970-01-01T{hour:02}{time['rest']}Z")
    return None if moment is None else (moment - _EPOCH) / _DAY - offset / 24
