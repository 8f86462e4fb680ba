// A·x = b for a positive semi-definite A that is known only by its products (Hestenes and Stiefel
// 1952). Each iterate lowers xᵀ·A·x/2 − bᵀ·x.
#pragma once

#include "simd/arrays.hpp"

namespace gdcore {

// `precondition` applies M⁻¹, and goes_on(r, rᵀ·M⁻¹·r) judges each residual r = b − A·x. `noise` is
// that square norm for the rounding of b. Below it, iterates that gain nothing are running off
// along a null space, so the best one is returned.
template <class Times, class Precondition, class GoesOn>
Vector conjugate_gradient(const Times& times, const Precondition& precondition, Vector residual,
                          double noise, const GoesOn& goes_on) {
  constexpr int max_idle = 20;
  Vector solution(residual.size());
  Vector direction = precondition(residual);
  double size = simd::dot(residual, direction);
  double least = size;
  Vector best = solution;
  for (int idle = 0; size > 0 && idle < max_idle;) {
    const Vector product = times(direction);
    const double curvature = simd::dot(direction, product);
    if (curvature <= 0) break;
    simd::add_scaled(solution, size / curvature, direction);
    simd::add_scaled(residual, -size / curvature, product);
    Vector next = precondition(residual);
    const double next_size = simd::dot(residual, next);
    if (!goes_on(residual, next_size)) return solution;
    if (next_size < least) {
      least = next_size;
      idle = 0;
      if (least <= noise) best = solution;
    } else if (least <= noise) {
      ++idle;
    }
    simd::add_scaled(next, next_size / size, direction);
    direction = std::move(next);
    size = next_size;
  }
  return least <= noise ? best : solution;
}

}  // namespace gdcore
