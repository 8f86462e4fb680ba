#include "solvers/automatic/normal_equations.hpp"

namespace gdcore {
namespace {

template <class Real>
void average_and_penalize(const Problem& problem, SymmetricOf<Real>& products) {
  products.scale(Real(1) / products.at(problem.columns(), problem.columns()));
  for (Index j = 0; j < problem.columns(); ++j) products[j][j] += problem.penalty.l2[j];
}

NormalEquationsOf<DoubleDouble> factor_extended(const Problem& problem) {
  const Index columns = problem.columns();
  // Subtracting a value within a factor of two is exact. The rest of the centering comes later.
  const auto exact_shift = [](const ColumnMoments& column) {
    const bool close =
        std::max(column.high - column.mean, column.mean - column.low) <= std::abs(column.mean) / 2;
    return close ? column.mean : 0;
  };
  const Moments& moments = *problem.moments;
  Vector& shift = moments.exact_shift;
  if (moments.exact_products.size() == 0) {
    std::ranges::transform(moments.columns, std::back_inserter(shift), exact_shift);
    append(shift, {0, exact_shift(moments.target)});
    moments.exact_products = problem.data->exact_cross_products(shift);
  }
  Vector center = problem.centering.center;
  append(center, {0, problem.centering.target});
  Buffer<DoubleDouble> remaining(columns + 2);
  for (Index j = 0; j < columns + 2; ++j) {
    remaining[j] = DoubleDouble(center[j], shift.empty() ? 0 : -shift[j]);
  }
  SymmetricOf<DoubleDouble> products = moments.exact_products;
  products.shift_columns(remaining, columns);
  average_and_penalize(problem, products);
  CholeskyOf<DoubleDouble> factor = factor_by_rank(problem, products);
  return {std::move(products), std::move(factor)};
}

// Than extended precision, to sort out so many columns by a few passes each.
bool passes_are_cheaper(const Problem& problem, Index columns) {
  const auto width = static_cast<double>(problem.width());
  const double extended =
      (static_cast<double>(problem.data->shape().rows) / 3 + width) * width * width;
  return 3 * static_cast<double>(columns) * (problem.pass_cost() + width * width) < extended;
}

}  // namespace

Symmetric mean_products(const Problem& problem) {
  const Moments& moments = *problem.moments;
  problem.data->context().poll();
  Symmetric products = moments.products.size() > 0 ? moments.products
                                                   : products_around_means(*problem.data, moments);
  Vector amounts(products.size());
  for (Index j = 0; j < problem.columns(); ++j) {
    amounts[j] = problem.centering.center[j] - moments.columns[j].mean;
  }
  amounts.back() = problem.centering.target - moments.target.mean;
  products.shift_columns(amounts, problem.columns());
  average_and_penalize(problem, products);
  problem.data->context().poll();
  return products;
}

// Extended precision costs about ten times as much, so the larger the data, the worse its
// conditioning must be.
double most_condition(const Problem& problem) {
  const Shape& shape = problem.data->shape();
  const auto width = static_cast<double>(problem.width());
  const double work = (static_cast<double>(shape.rows) + 4 * width) * width * width;
  if (work <= 3e4) return 1;
  return work <= 1e8 ? 1e5 : max_double_condition;
}

NormalEquations factor_normal_equations(const Problem& problem, double most_condition) {
  const bool rows_at_hand = problem.moments->rows_at_hand;
  const bool can_extend = rows_at_hand || problem.moments->exact_products.size() > 0;
  if (most_condition == 1 && can_extend) return factor_extended(problem);
  Symmetric products = mean_products(problem);
  Cholesky factor = factor_by_rank(problem, products);
  const std::vector<NullVector> nulls = null_vectors(factor, problem.width());
  if (!can_extend || (condition_number(products, factor) <= most_condition &&
                      (rows_at_hand ? are_null(problem, products, nulls) : nulls.empty()))) {
    return NormalEquationsOf<double>{std::move(products), std::move(factor)};
  }
  if (rows_at_hand && most_condition >= max_double_condition &&
      passes_are_cheaper(problem, std::ssize(nulls))) {
    return ColumnSpace(problem, products, std::move(factor));
  }
  return factor_extended(problem);
}

}  // namespace gdcore
