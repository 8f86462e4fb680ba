"""Properties that hold for any data."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

from gdcore import LinearRegression, LogisticRegression
from support import KINDS, LOOPS, LOSSES, PENALTIES, make_table, make_weights
from test_textbook import assert_follows_reference


def one_of(options):
    return st.sampled_from(list(options)).map(options.get)


tables = st.builds(
    make_table, st.integers(8, 90), st.integers(1, 40), st.integers(0, 999), st.floats(0.05, 1)
)
scales = st.sampled_from([None, "auto", "minmax"])


@given(tables, st.sampled_from(LOOPS), one_of(KINDS), one_of(LOSSES), one_of(PENALTIES), scales)
def test_textbook_steps_follow_the_reference(table, solver, kind, loss, penalty, scale):
    settings = {"learning_rate": 1e-3, "scale": scale, **loss, **penalty}
    assert_follows_reference(*table, kind, solver, 0.1 + make_weights(len(table[1])), **settings)


@given(tables, one_of(KINDS))
def test_predict_is_the_linear_function(table, kind):
    X, y = table
    model = LinearRegression(l2=0.1).fit(X, y)
    assert_allclose(model.predict(kind(X)), X @ model.coef_ + model.intercept_, atol=1e-12)


@given(st.integers(1, 6000), st.integers(0, 99))
def test_automatic_delta_uses_the_weighted_median(n, seed):
    rng = np.random.default_rng(seed)
    y, counts = 1 + rng.poisson(30, n) + rng.random(n).round(seed % 3), rng.integers(1, 4, n)
    y[0] = 0.5
    model = LinearRegression("huber", fit_intercept=False).fit(np.zeros((n, 1)), y, counts)
    assert_allclose(model.delta_, 1.345 * np.median(y.repeat(counts)) / 0.6745 if n > 1 else 1)


# A little L2 makes the optimum unique.
models = st.one_of(
    st.builds(
        lambda loss, l1: LinearRegression(l1=l1, l2=0.05, tol=1e-12, **loss),
        one_of(LOSSES),
        st.sampled_from([0, 0.05]),
    ),
    st.builds(
        LogisticRegression, l1=st.sampled_from([0, 0.02]), l2=st.just(0.01), tol=st.just(1e-12)
    ),
)


def slopes(model, X, y, weights=None):
    """At a kink the intercept need not be unique, so only the coefficients are compared."""
    classes = y.argsort().argsort() * (2 + X.shape[1] % 2) // len(y)
    return (
        clone(model).fit(X, classes if isinstance(model, LogisticRegression) else y, weights).coef_
    )


@given(tables, models, st.integers(0, 99))
def test_the_units_of_the_columns_do_not_matter(table, model, seed):
    X, y = table
    units = 10.0 ** np.random.default_rng(seed).uniform(-8, 8, X.shape[1])
    assert_allclose(slopes(model, X * units, y) * units, slopes(model, X, y), rtol=1e-3, atol=1e-4)


@given(tables, models, st.integers(0, 99))
def test_the_order_of_the_rows_does_not_matter(table, model, seed):
    X, y = table
    order, weights = np.random.default_rng(seed).permutation(len(y)), 0.1 + make_weights(len(y))
    assert_allclose(
        slopes(model, X[order], y[order], weights[order]),
        slopes(model, X, y, weights),
        rtol=1e-3,
        atol=1e-4,
    )


@given(tables, models, one_of(KINDS))
def test_the_kind_of_matrix_does_not_matter(table, model, kind):
    X, y = table
    assert_allclose(slopes(model, kind(X), y), slopes(model, X, y), rtol=1e-3, atol=1e-4)


@given(st.integers(5000, 30_000), st.integers(2, 25), models, one_of(KINDS), st.integers(2, 5))
def test_the_thread_count_does_not_matter(n, p, model, kind, threads):
    X, y = make_table(n, p)
    one, several = (
        slopes(model.set_params(n_threads=k, tol=1e-6), kind(X), y) for k in (1, threads)
    )
    assert (one == several).all()


@given(tables, one_of(KINDS), st.integers(3, 13))
def test_class_scores_are_the_linear_functions(table, kind, classes):
    X, _ = table
    model = LogisticRegression().fit(X, np.arange(len(X)) % classes)
    assert_allclose(
        model.decision_function(kind(X)), X @ model.coef_.T + model.intercept_, atol=1e-12
    )
