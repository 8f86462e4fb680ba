// Σ l1[j]·|θ[j]| + l2[j]·θ[j]². A strength per coordinate lets solvers work in the user's units.
#pragma once

#include "simd/arrays.hpp"

namespace gdcore {

// The proximal step of threshold·|value|.
template <class V>
V soft_threshold(V value, V threshold) {
  return value - simd::clip(value, -threshold, threshold);
}

struct ElasticNet {
  Vector l1;
  Vector l2;
  bool has_l1 = false;
  bool has_l2 = false;

  [[nodiscard]] bool active() const { return has_l1 || has_l2; }

  [[nodiscard]] double value(const Vector& theta) const {
    if (!active()) return 0;
    return simd::sum_over(std::ssize(theta), [&](Index at, auto part) {
      const simd::Vec size = simd::abs(simd::load(&theta[at], part));
      return size * simd::fma(simd::load(&l2[at], part), size, simd::load(&l1[at], part));
    });
  }

  void add_l2_gradient(const Vector& theta, Vector& gradient, double sign = 1) const {
    if (!has_l2) return;
    for (Index j = 0; j < std::ssize(theta); ++j) gradient[j] += sign * 2 * l2[j] * theta[j];
  }

  // The subgradient of least size, given the gradient of everything but the L1 term. It is zero at
  // the optimum, and says how much a coefficient at zero wants to leave.
  [[nodiscard]] Vector steepest_slope(const Vector& theta, Vector gradient) const {
    if (!has_l1) return gradient;
    for (Index j = 0; j < std::ssize(theta); ++j) {
      gradient[j] = theta[j] == 0 ? soft_threshold(gradient[j], l1[j])
                                  : gradient[j] + std::copysign(l1[j], theta[j]);
    }
    return gradient;
  }
};

}  // namespace gdcore
