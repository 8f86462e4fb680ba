// Minimizes gᵀd + dᵀHd/2 + Σ l1[j]·|θ[j] + d[j]|, for a dense positive semi-definite H.
#pragma once

#include "linalg/cholesky.hpp"
#include "solvers/problem.hpp"

namespace gdcore {

struct QuadraticStep {
  Vector direction;
  double slope;     // of the objective, L1 term included, over the whole step
  double decrease;  // that the model predicts
  bool solved;
};

// Over the problem's free coordinates. H includes the L2 term, and must be mirrored if there is L1.
QuadraticStep minimize_quadratic(const Problem& problem, const Symmetric& hessian,
                                 const Vector& gradient, const Vector& theta);

}  // namespace gdcore
