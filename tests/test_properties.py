"""Properties that hold for any data."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gdcore import LinearRegression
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
