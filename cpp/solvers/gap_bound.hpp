// What a gradient alone can show about the distance to the optimum. For a subgradient v of f at θ,
// f(θ) − f* ≤ v·(θ − θ*), and a penalty limits how far away θ* can be:
//
//   under L2, f is strongly convex, so the gap is at most Σ v² / (4·l2)
//   under L1, the penalty at θ* is at most f(θ), so the gap is at most max(|v| / l1) · 2·f(θ)
//
// Without a penalty, the bound is f(θ) itself.
#pragma once

#include "solvers/problem.hpp"

namespace gdcore {

class GapBound {
 public:
  explicit GapBound(const Problem& problem) : problem_(problem), roots_(problem.spread()) {
    for (double& value : roots_) value = std::sqrt(value);
  }

  // Balancing the intercepts would change the other slopes by up to `spill` times their columns'
  // standard deviations.
  [[nodiscard]] double operator()(const Vector& slope, double objective, double spill) const {
    const ElasticNet& penalty = problem_.penalty;
    if (!penalty.active()) return objective;
    double by_l2 = 0;
    double by_l1 = 0;
    for (Index first = 0; first < problem_.size(); first += problem_.width()) {
      simd::Vec squares(0.0);
      simd::Vec ratio(0.0);
      simd::for_vectors(problem_.columns(), [&](Index column, auto part) {
        const Index j = first + column;
        const simd::Vec root = simd::load(&roots_[j], part);
        const simd::Vec size = simd::abs(simd::load(&slope[j], part)) + spill * root;
        const auto over = [&](const Vector& strength) {
          return simd::select(root > simd::Vec(0.0), size / simd::load(&strength[j], part),
                              simd::Vec(0.0));
        };
        if (penalty.has_l2) squares += size * over(penalty.l2);
        if (penalty.has_l1) ratio = simd::max(ratio, over(penalty.l1));
      });
      by_l2 += simd::reduce_add(squares) / 4;
      by_l1 = std::max(by_l1, 2 * objective * xsimd::reduce_max(ratio));
    }
    return std::min(
        {objective, penalty.has_l2 ? by_l2 : objective, penalty.has_l1 ? by_l1 : objective});
  }

  // For a smooth loss. The intercepts have no penalty, so their curvature has to be guessed at.
  [[nodiscard]] double at(const Loss& loss, const Point& point, const Vector& slope) const {
    constexpr double least_share_of_typical = 0.1;
    const Vector own = problem_.intercepts(slope);
    const double gain =
        simd::dot(own, own) / (2 * least_share_of_typical * loss.typical_curvature(point.loss));
    // Under MSE, centered columns are orthogonal to the intercept.
    const double spill = problem_.least_squares() ? 0 : std::sqrt(2 * gain * loss.max_curvature());
    return std::min(gain + (*this)(slope, point.smooth, spill), point.smooth);
  }

 private:
  const Problem& problem_;
  Vector roots_;
};

// Where no bound is in reach, the test of LSQR (Paige and Saunders 1982): the preconditioned
// gradient's square norm is this share of the gap that is allowed. Only a direction whose curvature
// is less than this share of what the preconditioner expects could then hide a larger gap.
constexpr double residual_margin = 1e-12;

}  // namespace gdcore
