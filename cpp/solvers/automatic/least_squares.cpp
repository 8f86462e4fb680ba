#include "solvers/automatic/least_squares.hpp"

#include "solvers/automatic/normal_equations.hpp"
#include "solvers/automatic/quadratic.hpp"

namespace gdcore {
namespace {

template <class Real>
Buffer<Real> products_with_target(const SymmetricOf<Real>& products) {
  Buffer<Real> column(products.size() - 1);
  for (Index j = 0; j < std::ssize(column); ++j) column[j] = products[j][products.size() - 1];
  return column;
}

// Moves θ along the null space to the solution of least norm in the user's scale.
template <class Real>
void shorten(const Problem& problem, const CholeskyOf<Real>& factor, Buffer<Real>& theta) {
  const Index width = problem.width();
  const Vector metric = problem.least_norm_metric();
  std::vector<Buffer<Real>> nulls;
  for (Index position = 0; position < factor.size(); ++position) {
    if (!factor.independent(position)) nulls.push_back(factor.null_vector(position, width));
  }
  const Index count = std::ssize(nulls);
  SymmetricOf<Real> overlaps(count);
  Buffer<Real> excess(count);
  for (Index a = 0; a < count; ++a) {
    problem.data->context().poll();
    Buffer<Real> weighted(width);
    for (Index j = 0; j < problem.columns(); ++j) {
      weighted[j] = metric[j] > 0 ? nulls[a][j] * (1 / metric[j]) : Real(0);
    }
    excess[a] = simd::dot(weighted.data(), theta.data(), width);
    for (Index b = a; b < count; ++b) {
      overlaps[a][b] = simd::dot(weighted.data(), nulls[b].data(), width);
    }
  }
  const CholeskyOf<Real> projection(overlaps, indices_where(count, [](Index) { return true; }), 0,
                                    pivot_floor(1e-14), problem.data->context());
  const Buffer<Real> amounts = projection.solve(excess);
  for (Index a = 0; a < count; ++a) {
    simd::add_scaled(theta.data(), -amounts[a], nulls[a].data(), width);
  }
}

template <class Real>
Vector solve_factored(const Problem& problem, const NormalEquationsOf<Real>& equations,
                      Driver& driver) {
  const auto& [products, factor] = equations;
  Buffer<Real> right_side = products_with_target(products);
  Buffer<Real> theta = factor.solve(right_side);
  if (!factor.full_rank()) {
    shorten(problem, factor, theta);
    // Null vectors are not exact, so fit again what that step has disturbed.
    simd::add_scaled(right_side.data(), -1, products.times(theta).data(), problem.width());
    simd::add_scaled(theta.data(), 1, factor.solve(right_side).data(), problem.width());
  }
  Vector rounded(theta.size());
  std::ranges::transform(theta, rounded.begin(),
                         [](Real value) { return static_cast<double>(value); });
  driver.end_epoch(problem, rounded, mean_loss(problem, products, std::move(theta)));
  return rounded;
}

}  // namespace

Solution solve_least_squares(const Problem& problem, Vector theta, Driver& driver) {
  if (!problem.penalty.has_l1) {
    return {.theta = std::visit(
                [&](const auto& equations) { return solve_factored(problem, equations, driver); },
                factor_normal_equations(problem, most_condition(problem))),
            .converged = true};
  }
  Symmetric products = mean_products(problem);
  products.scale(2);
  const Vector gradient = simd::difference(products.times(theta), products_with_target(products));
  const QuadraticStep step = QuadraticModel(problem, products).minimize(gradient, theta);
  simd::add_scaled(theta, 1, step.direction);
  products.scale(0.5);
  driver.end_epoch(problem, theta, mean_loss(problem, products, theta));
  return {.theta = std::move(theta), .converged = step.solved};
}

}  // namespace gdcore
