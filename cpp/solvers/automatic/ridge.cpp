#include "solvers/automatic/ridge.hpp"

#include "linalg/shifted_systems.hpp"
#include "passes/table.hpp"
#include "solvers/automatic/normal_equations.hpp"
#include "solvers/automatic/reductions.hpp"

namespace gdcore {
namespace {

void scale_both_sides(Symmetric& matrix, const Vector& factors) {
  for (Index i = 0; i < std::ssize(factors); ++i) {
    double* row = matrix[i];
    for (Index j = i; j < std::ssize(factors); ++j) row[j] *= factors[i] * factors[j];
  }
}

Vector factor_and_solve(const Symmetric& matrix, double shift, const Vector& right_side,
                        const Context& context) {
  Symmetric shifted = matrix;
  const Index size = std::ssize(right_side);
  for (Index i = 0; i < size; ++i) shifted[i][i] += shift;
  const Cholesky factor(shifted, indices_where(size, [](Index) { return true; }), 0,
                        pivot_floor(1e-11), context);
  return factor.full_rank() ? factor.solve(right_side) : Vector();
}

}  // namespace

std::vector<Ridge> ridges_by_columns(const Problem& problem, const Vector& strengths) {
  std::vector<Ridge> ridges(strengths.size());
  // If the weakest penalty needs no extended precision, none does.
  const NormalEquations equations = factor_normal_equations(problem, most_condition(problem));
  const auto* plain = std::get_if<NormalEquationsOf<double>>(&equations);
  if (plain == nullptr || !plain->factor.full_rank()) return ridges;
  const Symmetric& products = plain->products;
  const Index ones = problem.columns();

  // The intercept has no penalty, so the columns and y are centered to their last digit instead.
  problem.data->context().poll();
  Symmetric scaled = products;
  Vector means(products.size());
  for (Index j = 0; problem.spec.fit_intercept && j < products.size(); ++j) {
    means[j] = j == ones ? 0 : products.at(j, ones);
  }
  scaled.shift_columns(means, ones);
  Vector roots(ones);
  Vector right_side(ones);
  for (Index j = 0; j < ones; ++j) {
    roots[j] = std::sqrt(problem.metric[j]);
    right_side[j] = roots[j] * scaled[j][ones + 1];
  }
  scale_both_sides(scaled, roots);
  for (Index j = 0; j < ones; ++j) scaled[j][j] += roots[j] == 0 ? 1 : 0;
  Vector shifts = strengths;
  for (double& shift : shifts) shift -= problem.spec.l2;

  auto solutions = solve_shifted(scaled, right_side, shifts, problem.data->context());
  for (Index k = 0; k < std::ssize(ridges); ++k) {
    Vector& theta = solutions[k];
    if (theta.empty()) continue;
    for (Index j = 0; j < ones; ++j) theta[j] *= roots[j];
    theta.push_back(means.back() - simd::dot(theta.data(), means.data(), ones));
    const double loss = mean_loss(problem, products, theta);
    ridges[k] = {.theta = std::move(theta), .loss = loss};
  }
  return ridges;
}

// With S the roots of the rows' shares, (S·Z·metric·Zᵀ·S + l2·I)·a = S·y and θ = metric·Zᵀ·S·a.
std::vector<Ridge> ridges_by_rows(const Problem& problem, const Vector& strengths) {
  const Table& table = *problem.data->local();
  const Index rows = table.shape().rows;
  const double center = problem.spec.fit_intercept ? problem.moments->target.mean : 0;
  Vector roots(rows);
  Vector right_side(rows);
  for (Index i = 0; i < rows; ++i) {
    roots[i] =
        std::sqrt((table.weights() == nullptr ? 1 : table.weights()[i]) / table.shape().weight);
    right_side[i] = roots[i] * (table.target()[i] - center);
  }
  Symmetric products = row_products(problem, problem.metric);
  scale_both_sides(products, roots);
  double trace = 0;
  for (Index i = 0; i < rows; ++i) trace += products[i][i];

  const Index count = std::ssize(strengths);
  auto duals = count > 2 ? solve_shifted(products, right_side, strengths, table.context())
                         : std::vector<Vector>(count);
  std::vector<Ridge> ridges(count);
  Vector pulls(count * rows);
  for (Index k = 0; k < count; ++k) {
    Vector& dual = duals[k];
    if (dual.empty()) dual = factor_and_solve(products, strengths[k], right_side, table.context());
    const double size = simd::dot(dual, dual);
    // Rows that are alike but differ in y get huge multipliers, which would cancel in θ.
    if (trace * std::sqrt(size) > 1e7 * std::sqrt(simd::dot(right_side, right_side))) dual.clear();
    for (Index i = 0; i < std::ssize(dual); ++i) pulls[k * rows + i] = roots[i] * dual[i];
    ridges[k].loss = strengths[k] * strengths[k] * size;
  }
  const Vector sums = table.accumulate(problem.centering, pulls, count);
  for (Index k = 0; k < count; ++k) {
    if (duals[k].empty()) continue;
    Vector& theta = ridges[k].theta = problem.metric;
    for (Index j = 0; j < problem.columns(); ++j) theta[j] *= sums[k * problem.width() + j];
    theta.back() = center - problem.centering.target;
  }
  return ridges;
}

}  // namespace gdcore
