// The cross products of [Z, y], factored in the precision that their conditioning calls for.
#pragma once

#include <variant>

#include "solvers/automatic/rank.hpp"

namespace gdcore {

// Over the weight of all rows, and with the L2 term added: half the Hessian of the MSE objective.
Symmetric mean_products(const Problem& problem);

// From those products.
template <class Real>
double mean_loss(const Problem& problem, const SymmetricOf<Real>& products, Buffer<Real> theta) {
  theta.push_back(-1);
  const Real total = simd::dot(theta.data(), products.times(theta).data(), std::ssize(theta));
  auto loss = static_cast<double>(total);
  for (Index j = 0; j < problem.columns(); ++j) {
    loss -= problem.penalty.l2[j] * static_cast<double>(theta[j] * theta[j]);
  }
  return std::max(loss, 0.0);
}

template <class Real>
struct NormalEquationsOf {
  SymmetricOf<Real> products;
  CholeskyOf<Real> factor;
};

using NormalEquations =
    std::variant<NormalEquationsOf<double>, NormalEquationsOf<DoubleDouble>, ColumnSpace>;

// Beyond this, too few digits are left of a solution from products in double precision.
constexpr double max_double_condition = 1e9;

// The condition number beyond which least squares should turn to extended precision.
double most_condition(const Problem& problem);

// If the condition number exceeds `most_condition`, it turns to extended precision, or to passes.
NormalEquations factor_normal_equations(const Problem& problem, double most_condition);

}  // namespace gdcore
