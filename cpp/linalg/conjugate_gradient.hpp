// A·x = b for a positive semi-definite A that is known only by its products (Hestenes and Stiefel
// 1952). Each iterate lowers xᵀ·A·x/2 − bᵀ·x.
#pragma once

#include "simd/arrays.hpp"

namespace gdcore {

// `precondition` applies M⁻¹, and goes_on(r, rᵀ·M⁻¹·r) judges each residual r = b − A·x.
template <class Times, class Precondition, class GoesOn>
Vector conjugate_gradient(const Times& times, const Precondition& precondition, Vector residual,
                          const GoesOn& goes_on) {
  Vector solution(residual.size());
  Vector direction = precondition(residual);
  double size = simd::dot(residual, direction);
  while (size > 0) {
    const Vector product = times(direction);
    const double curvature = simd::dot(direction, product);
    if (curvature <= 0) break;
    simd::add_scaled(solution, size / curvature, direction);
    simd::add_scaled(residual, -size / curvature, product);
    Vector next = precondition(residual);
    const double next_size = simd::dot(residual, next);
    if (!goes_on(residual, next_size)) break;
    simd::add_scaled(next, next_size / size, direction);
    direction = std::move(next);
    size = next_size;
  }
  return solution;
}

}  // namespace gdcore
