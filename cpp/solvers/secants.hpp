// What past steps have shown about the Hessian, as a correction to any estimate of its inverse
// (the two-loop recursion of L-BFGS).
#pragma once

#include <deque>

#include "solvers/problem.hpp"

namespace gdcore {

class Secants {
 public:
  struct Secant {
    Vector move;
    Vector gradient_change;
    double curvature;  // their dot product
  };

  static Secant between(const Point& from, const Point& to) {
    Secant secant{.move = simd::difference(to.theta, from.theta),
                  .gradient_change = simd::difference(to.gradient, from.gradient)};
    secant.curvature = simd::dot(secant.move, secant.gradient_change);
    return secant;
  }

  explicit Secants(Index memory) : memory_(memory) {}

  [[nodiscard]] bool empty() const { return secants_.empty(); }
  [[nodiscard]] const Secant& latest() const { return secants_.back(); }
  void clear() { secants_.clear(); }

  // Its curvature must be positive.
  void add(Secant secant) {
    secants_.push_back(std::move(secant));
    if (std::ssize(secants_) > memory_) secants_.pop_front();
  }

  // The quasi-Newton step for a gradient, where `solve` applies the uncorrected inverse.
  template <class Solve>
  [[nodiscard]] Vector direction(Vector vector, const Solve& solve) const {
    for (double& value : vector) value = -value;
    Vector shares(secants_.size());
    for (Index k = std::ssize(secants_) - 1; k >= 0; --k) {
      shares[k] = simd::dot(secants_[k].move, vector) / secants_[k].curvature;
      simd::add_scaled(vector, -shares[k], secants_[k].gradient_change);
    }
    vector = solve(std::move(vector));
    for (Index k = 0; k < std::ssize(secants_); ++k) {
      const double overlap = simd::dot(secants_[k].gradient_change, vector) / secants_[k].curvature;
      simd::add_scaled(vector, shares[k] - overlap, secants_[k].move);
    }
    return vector;
  }

 private:
  Index memory_;
  std::deque<Secant> secants_;
};

}  // namespace gdcore
