// The cross products of [Z, y], factored in the precision that their conditioning calls for. They
// solve least squares, and tell any loss which columns are redundant.
#pragma once

#include <variant>

#include "linalg/cholesky.hpp"
#include "solvers/problem.hpp"

namespace gdcore {

// Over the weight of all rows, and with the L2 term added: half the Hessian of the MSE objective.
Symmetric mean_products(const Problem& problem);

template <class Real>
struct NormalEquationsOf {
  SymmetricOf<Real> products;
  CholeskyOf<Real> factor;
};

using NormalEquations = std::variant<NormalEquationsOf<double>, NormalEquationsOf<DoubleDouble>>;

// Uses extended precision if the condition number exceeds `most_condition`.
NormalEquations factor_normal_equations(const Problem& problem, double most_condition);

}  // namespace gdcore
