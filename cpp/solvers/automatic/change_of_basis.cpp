#include "matrix/dense_columns.hpp"
#include "passes/table.hpp"
#include "solvers/automatic/least_squares.hpp"
#include "solvers/automatic/normal_equations.hpp"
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
  ModelSpec spec = problem.spec;
  spec.loss = {"mse"};
  const Problem smaller = Problem::conditioned(
      *sample, spec, std::make_shared<Moments>(compute_moments(*sample, true)));
  const bool noisy = std::ranges::any_of(problem.moments->columns, [](const ColumnMoments& column) {
    return !column.constant() && column.mean_square() > 1e16 * column.variance;
  });
  return !noisy && Cholesky(mean_products(smaller), smaller.free_coordinates(), 0,
                            pivot_floor(1e-7), sample->context())
                       .full_rank();
}

// The columns of Z·R⁻¹ are orthonormal.
Solution solve_whitened(const Problem& problem, const CholeskyOf<DoubleDouble>& factor,
                        const Goal& goal, Driver& driver) {
  const Indices kept = indices_where(factor.size(), [&](Index position) {
    return factor.independent(position) && factor.order()[position] != problem.columns();
  });
  const auto to_theta = [&](const Vector& coefficients) {
    Buffer<DoubleDouble> by_position(factor.size());
    for (Index k = 0; k < std::ssize(kept); ++k) by_position[kept[k]] = coefficients[k];
    Vector theta;
    for (const DoubleDouble value :
         factor.back_substitute(std::move(by_position), problem.width())) {
      theta.push_back(static_cast<double>(value));
    }
    return theta;
  };
  if (kept.empty()) return {.theta = goal.baseline.theta, .converged = true};
  std::vector<Shared<double>> columns;
  for (Index k = 0; k < std::ssize(kept); ++k) {
    Vector unit(kept.size());
    unit[k] = 1;
    columns.push_back(share(problem.data->local()->multiply(problem.centering, to_theta(unit))));
  }
  return solve_on(problem, Recast(problem, std::move(columns), false), goal, driver, to_theta);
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
  return std::make_shared<RowSpace>(
      RowSpace{std::move(factor), std::move(kept), std::move(recast)});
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
  return solve_on(problem, *space->recast, goal, driver, [&](const Vector& coefficients) {
    Vector by_position(factor.size());
    for (Index k = 0; k < std::ssize(kept); ++k) {
      by_position[kept[k]] = coefficients[k];
    }
    Vector theta =
        table.accumulate(problem.centering, factor.back_substitute(std::move(by_position), rows));
    for (Index j = 0; j < problem.columns(); ++j) theta[j] *= metric[j];
    theta.back() = 0;
    return theta;
  });
}

Solution solve_on_independent_columns(const Problem& problem, Vector theta, bool warm,
                                      const Goal& goal, Driver& driver) {
  if (clearly_independent(problem, theta)) {
    return solve_tall(problem, std::move(theta), warm, goal, driver);
  }
  if (problem.least_squares()) return solve_least_squares(problem, std::move(theta), driver);
  constexpr double most_condition = 1e9;
  const NormalEquations equations = factor_normal_equations(problem, most_condition);
  const auto* extended = std::get_if<NormalEquationsOf<DoubleDouble>>(&equations);
  if (extended != nullptr && problem.data->local() != nullptr) {
    return solve_whitened(problem, extended->factor, goal, driver);
  }

  Problem reduced = problem;
  std::visit(
      [&](const auto& factored) {
        const auto& factor = factored.factor;
        for (Index position = 0; position < factor.size(); ++position) {
          if (factor.independent(position)) continue;
          const auto null = factor.null_vector(position, problem.width());
          for (Index first = 0; first < problem.size(); first += problem.width()) {
            // The other columns take over this one's part in the start.
            const double amount = theta[first + factor.order()[position]];
            for (Index j = 0; j < problem.width(); ++j) {
              theta[first + j] -= amount * static_cast<double>(null[j]);
            }
            reduced.metric[first + factor.order()[position]] = 0;
          }
        }
      },
      equations);
  Solution solution = solve_tall(reduced, std::move(theta), warm, goal, driver);
  // Unwhitened, Newton cannot see a direction in which the columns all but cancel.
  if (extended != nullptr && extended->factor.least_pivot() < 1e-11) solution.converged = false;
  return solution;
}

}  // namespace gdcore
