#include "solvers/automatic/preconditioner.hpp"

#include "runtime/random.hpp"

namespace gdcore {
namespace {

// Applying a factor of this many columns costs less than a small pass.
constexpr double max_block = 256;
// Of a diagonal entry: above the rounding of a Gram matrix, so that a singular one can be factored.
constexpr double least_damping = 1e-13;
// Of a column's spread: the curvature that it gets if its rows have none.
constexpr double least_curvature = 1e-30;

}  // namespace

Indices Preconditioner::block_for(const Problem& problem) {
  Indices columns = indices_where(problem.columns(), [](Index) { return true; });
  const double root = std::sqrt(static_cast<double>(problem.outputs()));
  if (static_cast<double>(problem.width()) * root <= static_cast<double>(problem.spec.most_dense)) {
    return columns;
  }
  // Among equally dense columns, those far from zero are the likeliest to be nearly dependent.
  const auto priority = [&](Index j) {
    const ColumnMoments& column = problem.moments->columns[j];
    return std::tuple(problem.metric[j] > 0, -column.zero_share,
                      column.constant() ? 0 : column.mean * column.mean / column.variance, -j);
  };
  const Index count = std::min(static_cast<Index>(std::ceil(max_block / root)), problem.columns());
  std::ranges::nth_element(columns, columns.begin() + count, std::greater{}, priority);
  columns.resize(count);
  std::ranges::sort(columns);
  return columns;
}

Preconditioner::Preconditioner(const Problem& problem, Indices block, PartialGrams grams,
                               double factor, const Vector& diagonal)
    : problem_(problem),
      columns_(std::move(block)),
      means_(problem.size()),
      squares_(problem.size()),
      inverse_variances_(problem.size()) {
  const Index ones = std::ssize(columns_);
  columns_.push_back(problem.columns());
  const Vector spread = problem.spread();
  for (Index first = 0; PartialGram& gram : grams) {
    gram.block.scale(factor);
    const double curvature = gram.block[ones][ones];
    const auto added = [&](Index j) {
      return diagonal[j] + least_curvature * curvature * spread[j];
    };
    for (Index column = 0, j = first; column < problem.columns(); ++column, ++j) {
      const double sum = factor * gram.columns.sum[column];
      if (problem.spec.fit_intercept && curvature > 0) means_[j] = sum / curvature;
      squares_[j] = factor * gram.columns.sum_of_squares[column];
      const double variance =
          std::max(squares_[j] - means_[j] * sum, least_damping * squares_[j]) + added(j);
      inverse_variances_[j] = variance > 0 ? 1 / variance : 0;
    }
    squares_[first + problem.columns()] = curvature;
    for (Index k = 0; k <= ones; ++k) {
      gram.block[k][k] += added(first + columns_[k]);
      inverse_variances_[first + columns_[k]] = 0;
    }
    blocks_.push_back({.gram = std::move(gram.block)});
    first += problem.width();
  }
}

void Preconditioner::restrict_to(const Indices& coordinates) {
  free_.assign(problem_.size(), 0);
  for (const Index j : coordinates) free_[j] = 1;
  for (Index first = 0; Block& block : blocks_) {
    const Indices order = indices_where(std::ssize(columns_), [&](Index k) {
      return free_[first + columns_[k]] != 0 && block.gram[k][k] > 0;
    });
    first += problem_.width();
    if (block.factor && block.factor->order() == order) continue;
    for (double damping = least_damping; damping < 1; damping *= 100) {
      block.factor.emplace(block.gram, order, damping, pivot_floor(damping / 4),
                           problem_.data->context());
      if (block.factor->full_rank()) break;
    }
  }
}

// The Gram matrices are of X − shift, so the rest of the centering is undone and then done again.
Vector Preconditioner::operator()(Vector gradient) const {
  const Index columns = problem_.columns();
  const double* rest = problem_.centering.rest.data();
  Vector own(columns_.size());
  for (Index first = 0; const Block& block : blocks_) {
    double* values = &gradient[first];
    const double slope = values[columns];
    simd::add_scaled(values, slope, rest, columns);
    std::ranges::transform(columns_, own.begin(), [&](Index j) { return values[j]; });
    for (Index column = 0, j = first; column < columns; ++column, ++j) {
      values[column] = free_[j] * inverse_variances_[j] * (values[column] - means_[j] * slope);
    }
    values[columns] = -simd::dot(values, &means_[first], columns);
    const Vector solved = block.factor->solve(own);
    for (Index k = 0; k < std::ssize(columns_); ++k) values[columns_[k]] += solved[k];
    values[columns] += simd::dot(values, rest, columns);
    first += problem_.width();
  }
  return gradient;
}

// The errors of the sums, and those of θ's own last digits.
double Preconditioner::noise(const Vector& theta, double slope_square) const {
  Vector errors(problem_.size());
  double total = 0;
  for (Index j = 0; j < problem_.size(); ++j) {
    errors[j] = free_[j] * (random_share(7, j) - 0.5) * 2 * std::sqrt(slope_square * squares_[j]);
    total += squares_[j] * theta[j] * theta[j];
  }
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  return 4 * epsilon * epsilon * (total + square_norm(errors));
}

}  // namespace gdcore
