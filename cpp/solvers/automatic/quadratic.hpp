// Minimizes gᵀd + dᵀHd/2 + Σ l1[j]·|θ[j] + d[j]|, for a dense positive semi-definite H.
#pragma once

#include "linalg/cholesky.hpp"
#include "solvers/secants.hpp"

namespace gdcore {

struct QuadraticStep {
  Vector direction;
  double slope;     // of the objective, L1 term included, over the whole step
  double decrease;  // that the model predicts
  bool solved;
  double least_pivot = 1;  // under L1, on the support
};

class QuadraticModel {
 public:
  // H includes the L2 term.
  QuadraticModel(const Problem& problem, Symmetric hessian);

  // Over the problem's free coordinates.
  [[nodiscard]] QuadraticStep minimize(const Vector& gradient, const Vector& theta) const;

  // Random directions whose covariance is the inverse of H: long where it knows least.
  [[nodiscard]] std::vector<Vector> uncertain_directions(Index count) const;

  // A BFGS update.
  void learn(const Point& from, const Point& to);

 private:
  const Problem& problem_;
  Symmetric hessian_;
  // Without L1 one factorization serves, and updates are kept beside it.
  std::optional<Cholesky> factor_;
  Secants secants_{30};
};

}  // namespace gdcore
