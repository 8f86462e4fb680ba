#include "matrix/dense_columns.hpp"
#include "passes/table.hpp"
#include "runtime/random.hpp"
#include "solvers/automatic/least_squares.hpp"
#include "solvers/automatic/normal_equations.hpp"
#include "solvers/automatic/preconditioner.hpp"
#include "solvers/automatic/reductions.hpp"
#include "solvers/automatic/tall.hpp"

namespace gdcore {

// The same y and weights beside other columns.
struct Recast {
  std::shared_ptr<const Table> table;
  std::shared_ptr<const Moments> moments;

  Recast(const Problem& problem, std::vector<Shared<double>> columns, bool with_products)
      : table(problem.data->local()->with_matrix(std::make_shared<DenseColumns<double>>(
            std::move(columns), problem.data->shape().rows))),
        moments(std::make_shared<Moments>(compute_moments(*table, with_products))) {}
};

struct RowSpace {
  Cholesky factor;  // of the products between rows
  Indices kept;     // its independent positions
  std::optional<Recast> recast;
  bool complete;  // see spans_rows
};

namespace {

// Solves on other columns, unscaled, and returns their raw model with y centered as in `problem`.
Solution solve_on(const Problem& problem, const Recast& other, const Goal& goal, Driver& driver,
                  const std::function<Vector(const Vector&)>& to_theta) {
  ModelSpec spec = problem.spec;
  spec.scale = Scale::none;
  const Problem recast = Problem::conditioned(*other.table, spec, other.moments);
  Driver inner = unsupervised();
  Solution solution = solve(recast, Baseline(recast).theta, false, goal, inner);
  Problem uncentered_target = recast;
  uncentered_target.centering.target = 0;
  const Vector raw = uncentered_target.to_raw(solution.theta);

  solution.theta.clear();
  for (Index first = 0; first < recast.size(); first += recast.width()) {
    Vector theta = to_theta({&raw[first], &raw[first + recast.columns()]});
    theta[problem.columns()] += raw[first + recast.columns()];
    solution.theta.insert(solution.theta.end(), theta.begin(), theta.end());
  }
  driver.end_epoch(problem, solution.theta,
                   inner.history().loss.empty() ? 0 : inner.history().loss.back());
  return solution;
}

// Whether a small sample already shows that no column depends on the others.
bool clearly_independent(const Problem& problem, const Vector& theta) {
  const Index count = 3 * problem.width() + 200;
  if (problem.data->shape().rows < 4 * count) return false;
  const auto sample =
      problem.data->sample_rows(count, *problem.loss, problem.centering, problem.intercepts(theta));
  if (sample->shape().rows == 0) return false;
  Problem smaller = problem;
  smaller.data = sample.get();
  Symmetric products = sample->cross_products(problem.centering, false).products;
  products.scale(1 / sample->shape().weight);
  // Rare flags that the sample lacks can depend only on each other, and then exactly, which is
  // safe.
  for (Index j = 0; j < problem.columns(); ++j) {
    const double mean = products[j][problem.columns()];
    const bool constant = mean * mean >= (1 - 1e-9) * products[j][j];
    if (constant && problem.moments->columns[j].two_valued()) smaller.metric[j] = 0;
  }
  const Cholesky factor = factor_by_rank(smaller, products);
  return factor.full_rank() && factor.least_pivot() > 1e-7;
}

// On a copy of X with orthonormal columns.
Solution solve_whitened(const Problem& problem, const ColumnSpace& space, const Goal& goal,
                        Driver& driver) {
  std::vector<Vector> basis = space.basis(problem.width());
  if (problem.spec.fit_intercept) basis.erase(basis.begin());
  std::vector<Shared<double>> columns;
  columns.reserve(basis.size());
  for (const Vector& unit : basis) {
    columns.push_back(share(problem.data->local()->multiply(problem.centering, unit)));
  }
  const auto to_theta = [&](const Vector& coefficients) {
    Vector theta(problem.width());
    for (Index k = 0; k < std::ssize(basis); ++k) {
      simd::add_scaled(theta, coefficients[k], basis[k]);
    }
    return theta;
  };
  return solve_on(problem, Recast(problem, std::move(columns), false), goal, driver, to_theta);
}

// Holds the redundant columns at zero. The others take over their part in θ.
Problem without(const Problem& problem, const std::vector<NullVector>& nulls, Vector& theta) {
  Problem reduced = problem;
  for (const auto& [column, values] : nulls) {
    for (Index first = 0; first < problem.size(); first += problem.width()) {
      simd::add_scaled(&theta[first], -theta[first + column], values.data(), problem.width());
      reduced.metric[first + column] = 0;
    }
  }
  return reduced;
}

// Whether the rows that the factor passed over are combinations of the others, in every column.
bool spans_rows(const Problem& problem, const Cholesky& factor) {
  const Table& table = *problem.data->local();
  Vector mixture(table.shape().rows);
  for (const auto& [row, values] : null_vectors(factor, table.shape().rows)) {
    simd::add_scaled(mixture, 1 + random_share(4, row), values);
  }
  const Vector left = table.accumulate(problem.centering, mixture);
  const Vector spread = problem.spread();
  const double allowed = 1e-20 * simd::dot(mixture, mixture);
  for (Index j = 0; j < problem.columns(); ++j) {
    if (spread[j] > 0 && left[j] * left[j] > allowed * spread[j]) return false;
  }
  return true;
}

std::shared_ptr<const RowSpace> row_space_of(const Problem& problem, const Vector& metric,
                                             Index fits) {
  const Table& table = *problem.data->local();
  const Indices counted = table.counted_rows();
  Cholesky factor(row_products(problem, metric), counted, 0, pivot_floor(1e-11), table.context());
  Indices kept = indices_where(factor.size(), [&](Index i) { return factor.independent(i); });
  std::vector<Shared<double>> columns;
  for (const Index i : kept) {
    Vector column(table.shape().rows);
    for (Index k = i; k < factor.size(); ++k) column[counted[k]] = factor.row(i)[k - i];
    columns.push_back(share(std::move(column)));
  }
  std::optional<Recast> recast;
  if (!columns.empty()) {
    recast.emplace(problem, std::move(columns), fits > 1 && problem.least_squares());
  }
  const bool complete = factor.full_rank() || spans_rows(problem, factor);
  return std::make_shared<RowSpace>(
      RowSpace{std::move(factor), std::move(kept), std::move(recast), complete});
}

}  // namespace

Symmetric row_products(const Problem& problem, const Vector& metric) {
  const Table& table = *problem.data->local();
  const Centering& centering = problem.centering;
  const Index rows = table.shape().rows;
  const bool sparse = table.shape().sparse;
  const RowValues values{.weight = metric.data(),
                         .shift = sparse ? data_or_null(centering.shift) : centering.center.data()};
  Symmetric products =
      weighted_gram(*table.matrix().transposed(), Centering::none(rows), values, table.context());
  if (!sparse) return products;
  Vector weighted_rest(problem.width());
  for (Index j = 0; j < problem.columns(); ++j) weighted_rest[j] = metric[j] * centering.rest[j];
  Vector overlap = table.multiply(centering, weighted_rest);
  const double square = simd::dot(weighted_rest.data(), centering.rest.data(), problem.columns());
  for (double& value : overlap) value += square / 2;
  overlap.push_back(0);
  products.add_outer(-2, overlap.data(), Vector(rows + 1, 1.0).data());
  return products;
}

Solution solve_in_row_space(const Problem& problem, const Goal& goal, Driver& driver) {
  const Table& table = *problem.data->local();
  const Index rows = table.shape().rows;
  const Vector metric = problem.penalty.active() ? problem.metric : problem.least_norm_metric();
  Trail* trail = driver.trail();
  auto space = trail == nullptr ? nullptr : trail->row_space;
  if (!space) space = row_space_of(problem, metric, driver.fits());
  if (trail != nullptr) trail->row_space = space;
  const Cholesky& factor = space->factor;
  const Indices& kept = space->kept;
  if (!space->recast) return {.theta = goal.baseline.theta, .converged = true};
  Solution solution =
      solve_on(problem, *space->recast, goal, driver, [&](const Vector& coefficients) {
        Vector by_position(factor.size());
        for (Index k = 0; k < std::ssize(kept); ++k) {
          by_position[kept[k]] = coefficients[k];
        }
        Vector theta = table.accumulate(problem.centering,
                                        factor.back_substitute(std::move(by_position), rows));
        for (Index j = 0; j < problem.columns(); ++j) theta[j] *= metric[j];
        theta.back() = 0;
        return theta;
      });
  // With small pivots, the model may not predict what the recast one did.
  if (factor.least_pivot() < 1e-6) {
    const Point point = problem.evaluate(solution.theta, Want::value);
    const double error = std::abs(point.loss - driver.history().loss.back());
    solution.converged = solution.converged && error <= goal.required(point.objective) / 2;
  }
  solution.converged = solution.converged && space->complete;
  solution.last_resort = false;
  return solution;
}

Solution solve_on_independent_columns(const Problem& problem, Vector theta, bool warm,
                                      const Goal& goal, Driver& driver) {
  if (clearly_independent(problem, theta)) {
    return solve_tall(problem, std::move(theta), warm, goal, driver);
  }
  if (problem.least_squares()) return solve_least_squares(problem, std::move(theta), driver);
  const ColumnSpace space(problem);
  const Shape& shape = problem.data->shape();
  if (space.condition() > max_double_condition && problem.data->local() != nullptr &&
      !shape.sparse && !shape.is_large_copy(shape.columns)) {
    Solution solution = solve_whitened(problem, space, goal, driver);
    solution.last_resort = true;
    return solution;
  }
  const Problem reduced = without(problem, space.nulls(), theta);
  Solution solution = std::isinf(space.condition())
                          ? Solution{.theta = std::move(theta), .converged = false}
                          : solve_tall(reduced, std::move(theta), warm, goal, driver);
  return make_sure(reduced, std::move(solution), goal, driver);
}

Solution solve_on_independent_block(const Problem& problem, Vector theta, const Goal& goal,
                                    Driver& driver) {
  const Indices block = densest_columns(problem);
  std::vector<NullVector> nulls;
  if (std::ssize(block) == problem.columns()) {
    nulls = ColumnSpace(problem).nulls();
  } else if (const auto part = problem.data->take_columns(block)) {
    const ColumnSpace space(problem.on_columns(*part, block));
    for (const auto& [column, values] : space.nulls()) {
      nulls.push_back({.column = block[column], .values = Vector(problem.width())});
      for (Index k = 0; k < std::ssize(block); ++k) nulls.back().values[block[k]] = values[k];
      nulls.back().values.back() = values.back();
    }
  }
  const Problem reduced = without(problem, nulls, theta);
  Solution solution =
      make_sure(reduced, {.theta = std::move(theta), .converged = false}, goal, driver);
  if (problem.least_squares()) shorten(problem, nulls, solution.theta);
  return solution;
}

}  // namespace gdcore
