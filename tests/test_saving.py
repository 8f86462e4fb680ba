"""Model files."""

import datetime
import json
import os
import pickle
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal
from sklearn.exceptions import NotFittedError

import gdcore
from gdcore import LinearRegression, LogisticRegression, _saving
from support import each, make_classes, make_table

FIXTURES = Path(__file__).parent / "fixtures"
SAVED = (FIXTURES / "classification_v1.json").read_bytes()


def through_json(model, path):
    model.save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    return gdcore.load(path)


WAYS = {
    "json": through_json,
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "joblib": lambda model, path: joblib.load(*joblib.dump(model, path)),
}


def assert_same_model(loaded, model, X):
    assert type(loaded) is type(model)
    assert_equal(vars(loaded), vars(model))
    for method in ("predict", "predict_proba"):
        if hasattr(model, method):
            expected, actual = getattr(model, method)(X), getattr(loaded, method)(X)
            assert (actual == expected).all()
            assert actual.dtype == expected.dtype


@each("way", WAYS)
@each(
    "model",
    [
        LinearRegression(),
        LinearRegression("huber", l1=np.float32(0.1)),
        LinearRegression(early_stopping=True),
    ],
)
@each("columns", [None, list('ab<c>$é否 \n"'), pd.MultiIndex.from_product([["a"], range(11)])])
def test_regression(way, model, columns, tmp_path):
    X, y = make_table()
    X = X if columns is None else pd.DataFrame(X, columns=columns)
    assert_same_model(way(model.fit(X, y), tmp_path / "model"), model, X)


@each("way", WAYS)
@each(
    "classes",
    [
        np.array([False, True]),
        np.array([-1, 1], np.int8),
        np.array([0.0, 1, 2]),
        np.array(["No", "Yes", "Perhaps"]),
        np.array(["No", "Yes"], object),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
    ],
)
def test_classification(way, classes, tmp_path):
    X, y = make_classes(classes=len(classes))
    model = LogisticRegression(class_weight={classes.tolist()[0]: 2}).fit(X, classes[y])
    assert_same_model(way(model, tmp_path / "model"), model, X)


def test_version_1_files_still_open():
    X = pd.DataFrame({"size": [1.0, 2], "age": [3.0, 1]})
    regression = gdcore.load(FIXTURES / "regression_v1.json")
    assert repr(regression) == "LinearRegression(l2=0.1, loss='huber')"
    assert regression.predict(X) == pytest.approx(
        [2.9570263074545178, 3.4804414295227444], rel=1e-14
    )
    classifier = gdcore.load(FIXTURES / "classification_v1.json")
    assert (classifier.class_weight, classifier.classes_.tolist()) == ({"a": 2}, ["a", "b", "c"])
    assert classifier.predict_proba(X)[0] == pytest.approx(
        [0.8280810725667536, 0.1334193000983045, 0.03849962733494188], rel=1e-14
    )
    with pytest.raises(ValueError, match="out of order"):
        classifier.predict(X[["age", "size"]])


@each("encoding", ["utf-8-sig", "utf-16"])
def test_an_editor_may_reformat_a_file(encoding, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(
        json.dumps(json.loads(SAVED), indent=2, sort_keys=True), encoding, newline="\r\n"
    )
    assert gdcore.load(path).n_features_in_ == 2


@given(st.integers(0, len(SAVED) - 2), st.binary(max_size=3), st.booleans())
def test_damage_is_an_error_or_harmless(tmp_path_factory, at, junk, truncated):
    path = tmp_path_factory.mktemp("damaged") / "model.json"
    path.write_bytes(SAVED[:at] + junk + SAVED[at + 1 :] * (not truncated))
    try:
        outcome = vars(gdcore.load(path))
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert "damaged" in outcome or "newer" in outcome
    else:
        assert_equal(outcome, vars(gdcore.load(FIXTURES / "classification_v1.json")))


def array(items, shape=None):
    return {"array": items, "dtype": "U", "shape": shape or [len(items)]}


@each(
    "case",
    [
        (lambda content: content.update(version=2), "newer than the 1"),
        (lambda content: content.update(estimator="load"), "estimator is unknown"),
        (lambda content: content["fitted"].pop("coef"), "'coef' is missing"),
        (lambda content: content["fitted"].update(predict=1), "'predict' is missing or unknown"),
        (lambda content: content["fitted"].update(n_features_in=3), "do not match"),
        (lambda content: content["fitted"]["classes"].update(dtype="V99"), "unexpected dtype"),
        (lambda content: content["fitted"].update(l2=array(["x" * 9000] + [""] * 9000)), "limit"),
        (lambda content: content["fitted"].update(l2=array([["x"], ["y"]])), "something else"),
        (lambda content: content["fitted"].update(l2=array([], [10**12, 0])), "limit"),
        (lambda content: content["fitted"].update(l2=array([], [-1, 5])), "impossible shape"),
        (lambda content: content["fitted"].update(l2={"tuple": array([], [9, 0])}), "a list"),
    ],
)
def test_a_file_with_a_valid_checksum_is_still_checked(case, tmp_path):
    content = json.loads(SAVED)
    del content["checksum"]
    case[0](content)
    (tmp_path / "m").write_text(json.dumps(content | {"checksum": _saving._checksum(content)}))
    with pytest.raises(ValueError, match=case[1]):
        gdcore.load(tmp_path / "m")


@each(
    "case",
    {
        "table": (b"a,b\n1,2\n" * 2**17, 10**8, "not a gdcore model"),
        "other JSON": (b'{"format": "GeoJSON", "x": "' + b"x" * 2**20, 10**8, "not a gdcore model"),
        "zeros": (SAVED[:99], 10**8, "damaged"),
        "nesting": (SAVED[:27] + b'"x":' + b"[" * 10**5, 0, "damaged"),
        "lists": (SAVED[:27] + b'"x": [' + b"[]," * 2**19, 10**8, "limit of one list"),
        "size": (SAVED + b" " * 2**20, 2**31, "larger max_bytes"),
    },
)
def test_what_is_no_model_is_refused_in_little_memory(case, tmp_path):
    start, size, message = case
    (path := tmp_path / "file").write_bytes(start)
    os.truncate(path, size or len(start))
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        gdcore.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_the_limit_on_size_can_be_set():
    assert gdcore.load(FIXTURES / "classification_v1.json", max_bytes=len(SAVED)).converged_
    with pytest.raises(ValueError, match="larger than the limit"):
        gdcore.load(FIXTURES / "classification_v1.json", max_bytes=len(SAVED) - 1)


def test_saving_writes_into_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (link := tmp_path / "link").symlink_to(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        LinearRegression().fit(*make_table()).save(link)
        assert json.load(reader)["estimator"] == "LinearRegression"
    assert pipe.is_fifo()


def test_a_failed_save_loses_nothing(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_bytes(SAVED)
    X, y = make_classes()
    with pytest.raises(NotFittedError):
        LinearRegression().save(path)
    dates = np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)])
    with pytest.raises(TypeError, match="pickle"):
        LogisticRegression().fit(X, dates[y]).save(path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        LogisticRegression().fit(X, y).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == SAVED


def test_saving_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    LinearRegression(random_state=np.random.default_rng(0)).fit(*make_table()).save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert gdcore.load(target).converged_
