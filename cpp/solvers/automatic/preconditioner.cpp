#include "solvers/automatic/preconditioner.hpp"

#include "runtime/random.hpp"

namespace gdcore {
namespace {

// Applying a factor of this many columns costs less than a small pass.
constexpr double max_block = 256;
// Of a diagonal entry: above the rounding of a Gram matrix, so that a singular one can be factored.
constexpr double least_damping = 1e-13;
constexpr int max_damping_rounds = 7;
// Of a column's spread: the curvature that it gets if its rows have none.
constexpr double least_curvature = 1e-30;

// The root of residual_margin: columns that differ by less can hide a gap from the residual test.
constexpr double twin_share = 1e-6;

// Fewer products than this are not worth looking for an elimination.
constexpr Index cheap_products = 100;

Vector values_at(const double* values, const Indices& positions) {
  Vector copy(positions.size());
  std::ranges::transform(positions, copy.begin(), [&](Index j) { return values[j]; });
  return copy;
}

double root_of_outputs(const Problem& problem) {
  return std::sqrt(static_cast<double>(problem.outputs()));
}

// The blocks of all outputs together are no larger than one square matrix.
Index most_columns(const Problem& problem) {
  return static_cast<Index>(static_cast<double>(problem.spec.most_dense) /
                            root_of_outputs(problem)) -
         1;
}

}  // namespace

Indices densest_columns(const Problem& problem) {
  Indices columns = indices_where(problem.columns(), [](Index) { return true; });
  if (problem.columns() <= most_columns(problem)) return columns;
  // Among equally dense columns, those far from zero are the likeliest to be nearly dependent.
  const auto priority = [&](Index j) {
    const ColumnMoments& column = problem.moments->columns[j];
    return std::tuple(problem.metric[j] > 0, -column.zero_share,
                      column.constant() ? 0 : column.mean * column.mean / column.variance, -j);
  };
  const Index count = std::min(static_cast<Index>(std::ceil(max_block / root_of_outputs(problem))),
                               problem.columns());
  std::ranges::nth_element(columns, columns.begin() + count, std::greater{}, priority);
  columns.resize(count);
  std::ranges::sort(columns);
  return columns;
}

BlockChoice::BlockChoice(const Problem& problem, const Table* table)
    : problem_(&problem), table_(table), block_(densest_columns(problem)) {
  // Under L1 the columns in use keep changing, and a basis would mix them with the others.
  if (table == nullptr || !table->shape().sparse || problem.penalty.has_l1 ||
      std::ssize(block_) == problem.columns()) {
    return;
  }
  auto basis = std::make_shared<SharedSupportBasis>(problem, *table, block_);
  if (basis->problem() == nullptr) return;
  problem_ = basis->problem();
  table_ = problem_->data->local();
  block_ = densest_columns(*problem_);
  basis_ = std::move(basis);
}

bool BlockChoice::misses_twins() const {
  if (table_ != nullptr && !problem_->penalty.has_l1) return false;
  const auto& columns = problem_->moments->columns;
  Indices order = indices_where(problem_->columns(), [&](Index j) {
    return columns[j].zero_share > 0 && !columns[j].two_valued();
  });
  std::ranges::sort(order, {},
                    [&](Index j) { return std::pair(columns[j].zero_share, columns[j].mean); });
  const auto agree = [](double a, double b, double share) {
    return std::abs(a - b) <= share * std::abs(a);
  };
  const auto twins = [&](Index j, Index k) {
    const ColumnMoments& a = columns[j];
    const ColumnMoments& b = columns[k];
    const bool whitened =
        std::ranges::binary_search(block_, j) && std::ranges::binary_search(block_, k);
    return !whitened && a.zero_share == b.zero_share &&
           agree(a.high - a.low, b.high - b.low, twin_share) && agree(a.mean, b.mean, twin_share) &&
           !agree(a.mean, b.mean, rounding_share);
  };
  return std::ranges::adjacent_find(order, twins) != order.end();
}

bool BlockChoice::keeps() {
  if (++products_ == cheap_products && table_ != nullptr &&
      std::ssize(block_) < problem_->columns()) {
    waiting_ = LevelElimination::find(*problem_, *table_, most_columns(*problem_));
  }
  if (!waiting_) return true;
  const auto rest = static_cast<double>(waiting_->rest().size());
  const double cost = static_cast<double>(problem_->outputs()) * rest *
                      (rest * rest / 60 + static_cast<double>(problem_->columns()));
  if (static_cast<double>(products_) * problem_->pass_cost() < cost) return true;
  elimination_ = std::move(waiting_);
  block_ = elimination_->rest();
  return false;
}

Preconditioner::Preconditioner(const BlockChoice& choice, const HessianAt& at, double factor,
                               const Vector& diagonal)
    : problem_(choice.problem()), columns_(choice.block()) {
  adopt(problem_.data->partial_hessians(at, columns_), factor, diagonal);
}

Preconditioner::Preconditioner(const BlockChoice& choice, const Table::Weigh& weigh, double factor,
                               Vector diagonal)
    : problem_(choice.problem()), basis_(choice.basis()), columns_(choice.block()) {
  const Problem& problem = problem_;
  const Table& table = *choice.table();
  if (basis_ != nullptr) diagonal = basis_->diagonal_of(diagonal);
  if (choice.elimination() != nullptr) levels_ = choice.elimination()->levels();
  adopt(table.partial_grams(problem.centering, columns_, problem.outputs(), weigh), factor,
        diagonal);
  if (levels_.empty()) return;
  const Index rows = table.shape().rows;
  Vector weights(problem.outputs() * rows);
  weigh({0, rows}, weights.data());
  for (double& weight : weights) weight *= factor;
  for (Index k = 0; k < problem.outputs(); ++k) {
    blocks_[k].cross = choice.elimination()->cross_products(&weights[k * rows], table.context());
  }
}

void Preconditioner::adopt(PartialGrams grams, double factor, const Vector& diagonal) {
  const Problem& problem = problem_;
  means_ = squares_ = inverse_variances_ = Vector(problem.size());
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
      if (problem.spec.fit_intercept && curvature > 0 && levels_.empty()) {
        means_[j] = sum / curvature;
      }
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
  Buffer<std::uint8_t> before(problem_.size());
  std::swap(free_, before);
  for (const Index j : coordinates) free_[j] = 1;
  for (Index first = 0; Block& block : blocks_) {
    const auto changed = [&](Index j) { return free_[first + j] != before[first + j]; };
    if (!block.factor || std::ranges::any_of(columns_, changed) ||
        std::ranges::any_of(levels_, changed)) {
      factorize(block, first);
    }
    first += problem_.width();
  }
}

Vector Preconditioner::level_weights(Index first) const {
  Vector weights(levels_.size());
  std::ranges::transform(levels_, weights.begin(),
                         [&](Index j) { return free_[first + j] * inverse_variances_[first + j]; });
  return weights;
}

void Preconditioner::factorize(Block& block, Index first) const {
  const Context& context = problem_.data->context();
  const Index width = std::ssize(columns_);
  const Indices order = indices_where(
      width, [&](Index k) { return free_[first + columns_[k]] != 0 && block.gram[k][k] > 0; });
  Symmetric matrix = block.cross ? weighted_gram(*block.cross, Centering::none(width),
                                                 {.weight = level_weights(first).data()}, context)
                                 : Symmetric(width);
  for (Index i = 0; i < width; ++i) {
    for (Index j = i; j < width; ++j) matrix[i][j] = block.gram[i][j] - matrix[i][j];
  }
  for (int round = 0; round < max_damping_rounds; ++round) {
    const double damping = least_damping * std::pow(100, round);
    for (const Index k : order) matrix[k][k] += damping * block.gram[k][k];
    const auto keeps = [&](const Cholesky& /*factor*/, Index position, double share) {
      const Index k = order[position];
      return share * matrix[k][k] > damping / 4 * block.gram[k][k];
    };
    if (block.factor.emplace(matrix, order, 0, keeps, context).full_rank()) return;
  }
}

// The Gram matrices are of X − shift, so the rest of the centering is undone and then done again.
Vector Preconditioner::operator()(Vector gradient) const {
  const Index columns = problem_.columns();
  const double* rest = problem_.centering.rest.data();
  if (basis_ != nullptr) gradient = basis_->transposed_times(gradient);
  for (Index first = 0; const Block& block : blocks_) {
    double* values = &gradient[first];
    simd::add_scaled(values, values[columns], rest, columns);
    if (block.cross) {
      solve_jointly(block, first, values);
    } else {
      solve_apart(block, first, values);
    }
    values[columns] += simd::dot(values, rest, columns);
    first += problem_.width();
  }
  if (basis_ != nullptr) gradient = basis_->times(gradient);
  return gradient;
}

void Preconditioner::solve_apart(const Block& block, Index first, double* values) const {
  const Index columns = problem_.columns();
  const Vector solved = block.factor->solve(values_at(values, columns_));
  for (Index column = 0, j = first; column < columns; ++column, ++j) {
    values[column] =
        free_[j] * inverse_variances_[j] * (values[column] - means_[j] * values[columns]);
  }
  values[columns] = -simd::dot(values, &means_[first], columns);
  for (Index k = 0; k < std::ssize(columns_); ++k) values[columns_[k]] += solved[k];
}

void Preconditioner::solve_jointly(const Block& block, Index first, double* values) const {
  const Range all{0, std::ssize(levels_)};
  const Vector weights = level_weights(first);
  Vector on_levels = values_at(values, levels_);
  for (Index k = 0; k < all.count; ++k) on_levels[k] *= -weights[k];
  Vector on_rest = values_at(values, columns_);
  block.cross->accumulate(all, nullptr, on_levels.data(), on_rest.data());
  on_rest = block.factor->solve(on_rest);
  Vector explained(all.count);
  block.cross->multiply(all, nullptr, on_rest.data(), explained.data());
  std::fill_n(values, problem_.width(), 0);
  for (Index k = 0; k < all.count; ++k) {
    values[levels_[k]] = -on_levels[k] - weights[k] * explained[k];
  }
  for (Index k = 0; k < std::ssize(columns_); ++k) values[columns_[k]] = on_rest[k];
}

// The errors of the sums, and those of θ's own last digits.
double Preconditioner::noise(const Vector& theta, const Centering& centering,
                             double slope_square) const {
  Vector squares = squares_;
  if (basis_ != nullptr) squares = basis_->diagonal_of(squares);
  Vector errors(problem_.size());
  double total = 0;
  for (Index j = 0; j < problem_.size(); ++j) {
    errors[j] = free_[j] * (random_share(7, j) - 0.5) * 2 * std::sqrt(slope_square * squares[j]);
    total += squares[j] * theta[j] * theta[j];
  }
  // The sums are of X − shift, and the rest of the centering comes after them.
  for (Index first = 0; first < problem_.size(); first += problem_.width()) {
    simd::add_scaled(&errors[first], -errors[first + problem_.columns()], centering.rest.data(),
                     problem_.columns());
  }
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  return 4 * epsilon * epsilon * (total + square_norm(errors));
}

}  // namespace gdcore
