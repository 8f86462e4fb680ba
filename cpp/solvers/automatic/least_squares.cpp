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

}  // namespace

template <class Real>
void shorten(const Problem& problem, const std::vector<NullVectorOf<Real>>& nulls,
             Buffer<Real>& theta) {
  const Index width = problem.width();
  const Vector metric = problem.least_norm_metric();
  const Index count = std::ssize(nulls);
  SymmetricOf<Real> overlaps(count);
  Buffer<Real> excess(count);
  for (Index a = 0; a < count; ++a) {
    problem.data->context().poll();
    Buffer<Real> weighted(width);
    for (Index j = 0; j < problem.columns(); ++j) {
      weighted[j] = metric[j] > 0 ? nulls[a].values[j] * (1 / metric[j]) : Real(0);
    }
    excess[a] = simd::dot(weighted.data(), theta.data(), width);
    for (Index b = a; b < count; ++b) {
      overlaps[a][b] = simd::dot(weighted.data(), nulls[b].values.data(), width);
    }
  }
  const CholeskyOf<Real> projection(overlaps, indices_where(count, [](Index) { return true; }), 0,
                                    pivot_floor(1e-14), problem.data->context());
  const Buffer<Real> amounts = projection.solve(excess);
  for (Index a = 0; a < count; ++a) {
    simd::add_scaled(theta.data(), -amounts[a], nulls[a].values.data(), width);
  }
}

template void shorten(const Problem&, const std::vector<NullVector>&, Vector&);

namespace {

template <class Real>
Vector solve_factored(const Problem& problem, const NormalEquationsOf<Real>& equations,
                      Driver& driver) {
  const auto& [products, factor] = equations;
  Buffer<Real> right_side = products_with_target(products);
  Buffer<Real> theta = factor.solve(right_side);
  if (!factor.full_rank()) {
    shorten(problem, null_vectors(factor, problem.width()), theta);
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

// Iterative refinement: each pass gains several digits, until rounding stops it.
Vector solve_factored(const Problem& problem, const ColumnSpace& space, Driver& driver) {
  Point point{.theta = Vector(problem.size())};
  const auto refine = [&] {
    for (double last = HUGE_VAL;;) {
      point = problem.evaluate(std::move(point.theta));
      const Vector step = space.solve(point.gradient);
      const double decrease = simd::dot(step, point.gradient) / 4;
      if (decrease >= last / 4) return;
      simd::add_scaled(point.theta, -0.5, step);
      if (decrease <= rounding_share * point.objective) return;
      last = decrease;
    }
  };
  refine();
  if (!space.nulls().empty()) {
    shorten(problem, space.nulls(), point.theta);
    refine();
  }
  driver.end_epoch(problem, point.theta, point.loss);
  return std::move(point.theta);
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
  const bool resolved =
      step.least_pivot * max_double_condition > 1 || !problem.moments->rows_at_hand;
  return {.theta = std::move(theta), .converged = step.solved && resolved};
}

}  // namespace gdcore
