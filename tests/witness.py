"""A slow, sure optimizer in SciPy, for any loss and penalty. It shares no code with the core.

It is Newton's method with a sparse LU, on columns that the caller has made easy, with each kink
rounded off as sqrt(r² + μ²) for a falling μ. Its objective is a witness: no fit may end above it.
"""

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse.linalg import splu


def auto_scales(X, weights):
    """The divisors of scale="auto", without making X dense."""
    X = sparse.csc_array(X)
    share = weights / weights.sum()
    scales = np.ones(X.shape[1])
    for j in range(X.shape[1]):
        entries = slice(X.indptr[j], X.indptr[j + 1])
        values, shares = X.data[entries], share[X.indices[entries]]
        held = shares.sum()
        if len(values) < X.shape[0]:
            values, shares = np.append(values, 0), np.append(shares, max(1 - held, 0))
        distinct, positions = np.unique(values, return_inverse=True)
        if len(distinct) == 2:
            held = np.bincount(positions, shares).min()
        if len(distinct) > 1:
            scales[j] = np.sqrt(shares @ (values - shares @ values) ** 2 / held)
    return scales


def rounded_abs(r, mu):
    root = np.hypot(r, mu)
    return root, r / root, (mu / root) ** 2 / root


class Objective:
    """That of a fitted model, on its training rows."""

    def __init__(self, model, X, y, weights):
        self.model, self.X, self.y = model, X, y
        self.share = weights / weights.sum()
        self.outputs = np.size(model.intercept_)
        self.loss = getattr(model, "loss", "softmax" if self.outputs > 1 else "logistic")
        self.sharp = self.loss in ("mae", "quantile")
        scales = np.append(auto_scales(X, weights) if model.scale else np.ones(X.shape[1]), 0)
        self.l1 = model.l1 * scales[:, None]
        self.l2 = getattr(model, "l2_", model.l2) * scales[:, None] ** 2

    def of_model(self):
        theta = np.vstack([np.atleast_2d(self.model.coef_).T, self.model.intercept_])
        return self.value(self.X @ theta[:-1] + theta[-1], theta, 0)

    def value(self, scores, theta, mu):
        penalty = self.l1 * np.hypot(theta, self.coefficient_mu(mu)) + self.l2 * theta**2
        return self.share @ self.rows(scores, mu)[0].ravel() + penalty.sum()

    def coefficient_mu(self, mu):
        return np.where(self.l1 > 0, mu / np.maximum(self.l1.size * self.l1, 1e-300), 1) * (mu > 0)

    def rows(self, scores, mu):
        """Each row's loss, slope and curvature; for softmax, its probabilities as the last."""
        if self.loss == "softmax":
            logs = special.log_softmax(scores, axis=1)
            own = np.eye(self.outputs)[self.y]
            return -(logs * own).sum(axis=1), np.exp(logs) - own, np.exp(logs)
        y = self.y[:, None]
        if self.loss == "logistic":
            sign = 1 - 2 * y
            miss = special.expit(sign * scores)
            return np.logaddexp(0, sign * scores), sign * miss, miss * special.expit(-sign * scores)
        r = scores - y
        if self.loss == "mse":
            return r * r, 2 * r, np.full(r.shape, 2.0)
        if self.loss == "huber":
            slope = r.clip(-self.model.delta_, self.model.delta_)
            outside = max(mu, 1e-9) * self.model.delta_ / np.maximum(abs(r), self.model.delta_)
            return slope * (r - slope / 2), slope, np.where(slope == r, 1, outside)
        size, tilt = (1, 0) if self.loss == "mae" else (0.5, 0.5 - self.model.quantile)
        value, slope, curvature = rounded_abs(r, max(mu, 1e-100))
        return size * value + tilt * r, size * slope + tilt, size * curvature

    def witness(self, basis):
        """The least value found, where [X, 1]·basis has well-conditioned columns."""
        Z = sparse.hstack([sparse.csr_array(self.X), np.ones((len(self.y), 1))]).tocsr() @ basis
        Z = Z.toarray() if Z.nnz > 0.2 * Z.shape[0] * Z.shape[1] else Z
        point = np.zeros((basis.shape[1], self.outputs))
        kinked = self.model.l1 or self.sharp or self.loss == "huber"
        for mu in np.logspace(0, -10, 16) if kinked else [1.0]:

            def value(point, mu=mu):
                return self.value(Z @ point, basis @ point, mu)

            for _ in range(40 if kinked else 150):
                before = value(point)
                point = search(value, point, self.newton_step(Z, basis, point, mu))
                if before - value(point) <= (1e-3 * mu if kinked else 1e-15) * before:
                    break
        return self.value(Z @ point, basis @ point, 0)

    def newton_step(self, Z, basis, point, mu):
        theta = basis @ point
        _, slope, curvature = self.rows(Z @ point, mu)
        coefficient_mu = self.coefficient_mu(mu)
        root = np.hypot(theta, coefficient_mu)
        gradient = Z.T @ (self.share[:, None] * slope)
        gradient += basis.T @ (self.l1 * theta / root + 2 * self.l2 * theta)
        diagonal = self.l1 * coefficient_mu**2 / root**3 + 2 * self.l2
        grams = [Z.T @ scale_rows(Z, self.share * column) for column in curvature.T]
        blocks = [
            g + basis.T @ scale_rows(basis, d) for g, d in zip(grams, diagonal.T, strict=True)
        ]
        hessian = sparse.block_diag(blocks) if sparse.issparse(Z) else linalg.block_diag(*blocks)
        if self.loss == "softmax":
            stack = sparse.hstack if sparse.issparse(Z) else np.hstack
            joint = stack([scale_rows(Z, np.sqrt(self.share) * p) for p in curvature.T])
            hessian = (1 + 1e-12) * hessian - joint.T @ joint  # these cancel along a common shift
        return -solve(hessian, gradient.T.ravel()).reshape(self.outputs, -1).T


def scale_rows(matrix, factors):
    return sparse.diags_array(factors) @ matrix


def solve(matrix, right_side):
    scales = 1 / np.sqrt(np.maximum(matrix.diagonal(), 1e-200))
    unit = scale_rows(scale_rows(matrix, scales).T, scales) + 1e-13 * sparse.eye_array(len(scales))
    if not sparse.issparse(unit):
        return scales * np.linalg.solve(unit, scales * right_side)
    unit = sparse.csc_array(unit)
    order = np.argsort(np.diff(unit.indptr), kind="stable")  # the sparsest first, for little fill
    factor = splu(unit[order][:, order], "NATURAL", diag_pivot_thresh=0)
    return scales * factor.solve((scales * right_side)[order])[np.argsort(order)]


def search(value, point, step):
    """The lowest point at a length that is a power of two."""
    length, best = 1.0, value(point + step)
    for factor in (2, 0.5):
        while 1e-30 < length < 1e3:
            trial = value(point + factor * length * step)
            if trial >= best and np.isfinite(best):
                break
            length, best = factor * length, trial
    return point + length * step if best < value(point) else point
