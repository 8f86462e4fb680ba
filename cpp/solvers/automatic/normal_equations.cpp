#include "solvers/automatic/normal_equations.hpp"

#include "loss/loss.hpp"
#include "runtime/random.hpp"

namespace gdcore {
namespace {

// The variance of each coordinate's rounding noise, as a share of its spread.
Vector noise_shares(const Problem& problem) {
  Vector shares = problem.spread();
  for (Index j = 0; j < problem.columns(); ++j) {
    const double noise =
        rounding_share * rounding_share * problem.moments->columns[j].mean_square();
    if (shares[j] > 0) shares[j] = noise / shares[j];
  }
  shares[problem.columns()] = rounding_share * rounding_share;
  shares.resize(problem.width());
  return shares;
}

// Noisy columns come last, so that a column's own noise is what its pivot is judged against.
Indices factor_order(const Problem& problem, const Vector& noise) {
  Indices order = indices_where(problem.width(), [&](Index j) { return problem.metric[j] > 0; });
  std::ranges::sort(order, {}, [&](Index j) {
    return std::pair(j == problem.columns() ? 0 : std::max(noise[j], 1e-26), j);
  });
  return order;
}

template <class Real>
void average_and_penalize(const Problem& problem, SymmetricOf<Real>& products) {
  products.scale(Real(1) / products.at(problem.columns(), problem.columns()));
  for (Index j = 0; j < problem.columns(); ++j) products[j][j] += problem.penalty.l2[j];
}

// With unit diagonal, by a few steps of inverse iteration.
double condition_number(const Symmetric& products, const Cholesky& factor) {
  Vector direction(products.size());
  for (const Index j : factor.order()) {
    direction[j] = (random_share(3, j) - 0.5) * std::sqrt(products[j][j]);
  }
  double growth = 1;
  for (int iteration = 0; iteration < 3; ++iteration) {
    direction = factor.solve(direction);
    double size = 0;
    for (const Index j : factor.order()) size += direction[j] * direction[j] * products[j][j];
    growth = std::sqrt(size);
    for (const Index j : factor.order()) direction[j] *= products[j][j] / growth;
  }
  return std::max(growth, 1 / factor.least_pivot());
}

// Squaring hides the difference between redundant and nearly so; one pass over X shows it.
bool dependence_is_real(const Problem& problem, const Symmetric& products, const Cholesky& factor,
                        const Vector& noise) {
  Vector mixture(problem.width());
  for (Index position = 0; position < factor.size(); ++position) {
    const Index j = factor.order()[position];
    if (factor.independent(position) || products[j][j] <= 0) continue;
    simd::add_scaled(mixture, (1 + random_share(4, j)) / std::sqrt(products[j][j]),
                     factor.null_vector(position, problem.width()));
  }
  double allowed = 0;
  for (const Index j : factor.order()) {
    allowed += mixture[j] * mixture[j] * products[j][j] * std::max(noise[j], 1e-24);
  }
  const double square_norm =
      problem.data
          ->evaluate(*make_squared_prediction(), problem.centering, mixture, Want::value, nullptr)
          .sums.loss;
  return square_norm / problem.data->shape().weight <= allowed;
}

NormalEquationsOf<DoubleDouble> factor_extended(const Problem& problem, Indices order,
                                                const Vector& noise) {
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
  CholeskyOf<DoubleDouble> factor(
      products, std::move(order), 0, [&](Index j) { return std::max(noise[j], 1e-26); },
      problem.data->context());
  return {std::move(products), std::move(factor)};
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
  return work <= 1e8 ? 1e5 : 1e9;
}

NormalEquations factor_normal_equations(const Problem& problem, double most_condition) {
  const Vector noise = noise_shares(problem);
  Indices order = factor_order(problem, noise);
  const bool rows_at_hand = problem.moments->rows_at_hand;
  const bool can_extend = rows_at_hand || problem.moments->exact_products.size() > 0;
  if (most_condition > 1 || !can_extend) {
    Symmetric products = mean_products(problem);
    Cholesky factor(
        products, order, 0, [&](Index j) { return std::max(noise[j], 1e-11); },
        problem.data->context());
    if (!can_extend || (condition_number(products, factor) <= most_condition &&
                        (factor.full_rank() ||
                         (rows_at_hand && dependence_is_real(problem, products, factor, noise))))) {
      return NormalEquationsOf<double>{std::move(products), std::move(factor)};
    }
  }
  return factor_extended(problem, std::move(order), noise);
}

}  // namespace gdcore
