#include "solvers/fit.hpp"

#include "passes/used_columns.hpp"
#include "solvers/automatic/automatic.hpp"
#include "solvers/automatic/ridge.hpp"
#include "solvers/descent/loops.hpp"

namespace gdcore {
namespace {

Vector descend(Problem& problem, const Vector& start, const FitOptions& fit, Driver& driver) {
  const Dataset& data = *problem.data;
  const Shape& shape = data.shape();
  const DescentOptions& options = *fit.descent;
  Referee referee(problem, driver, fit.tol, [&](const Vector& raw) {
    // The loops promise little memory, so square matrices must be small beside X.
    ModelSpec spec = problem.spec;
    spec.most_dense =
        std::clamp<Index>(static_cast<Index>(std::sqrt(static_cast<double>(shape.stored) / 40)),
                          700, spec.most_dense);
    Problem exact = Problem::conditioned(data, spec, problem.moments);
    Driver separate({.max_epochs = std::max<Index>(1000, driver.epochs())});
    const double tol = std::min(*fit.tol / 10, 1e-7);
    const Vector theta = solve_automatic(exact, exact.from_raw(raw), tol, separate);
    if (separate.separated()) driver.note_separation();
    return Optimum{.objective = exact.evaluate(theta, Want::value).objective,
                   .delta = exact.spec.loss.parameter,
                   .shown = separate.outcome() == Outcome::converged,
                   .theta = options.batch_size == shape.rows ? theta : Vector()};
  });
  Vector theta = options.learning_rate ? Vector(problem.size()) : referee.baseline().theta;
  if (!start.empty()) theta = start;
  referee.follow_delta(theta);

  const Descent descent{
      .problem = problem, .options = options, .driver = driver, .referee = referee};
  if (options.learning_rate) return descend_textbook(descent, std::move(theta));
  if (options.batch_size < shape.rows) {
    return descend_variance_reduced(descent, std::move(theta));
  }
  if (options.momentum || options.schedule != Schedule::automatic) {
    return descend_textbook(descent, std::move(theta));
  }
  return descend_preconditioned(descent, std::move(theta));
}

using Penalties = std::vector<Strengths>;
using Results = std::vector<FitResult>;

ModelSpec with_strengths(ModelSpec spec, Strengths strengths) {
  spec.l1 = strengths.l1;
  spec.l2 = strengths.l2;
  return spec;
}

Results fit_by_descent(const Dataset& data, const FitOptions& options, const Penalties& path) {
  Results results;
  for (const Strengths strengths : path) {
    const ModelSpec spec = with_strengths(options.model, strengths);
    Problem problem = options.descent->learning_rate
                          ? Problem::textbook(data, spec, options.moments)
                          : Problem::conditioned(data, spec, options.moments);
    if (problem.moments) require_resolved(*problem.moments);
    Driver driver(options.supervision);
    const Vector start = options.start.empty() ? Vector() : problem.from_raw(options.start);
    results.push_back(result_of(problem, descend(problem, start, options, driver), driver));
  }
  return results;
}

// The fits of a ridge path that come cheaply together.
std::vector<std::optional<FitResult>> fit_ridges(const Dataset& data, const FitOptions& options,
                                                 const Penalties& path,
                                                 const std::shared_ptr<const Moments>& moments) {
  std::vector<std::optional<FitResult>> results(path.size());
  const Indices ridges =
      indices_where(std::ssize(path), [&](Index k) { return path[k].l1 == 0 && path[k].l2 > 0; });
  if (options.model.loss.name != "mse" || ridges.size() < 4) return results;
  Vector strengths;
  for (const Index k : ridges) strengths.push_back(path[k].l2);
  const Problem problem = Problem::conditioned(
      data, with_strengths(options.model, {.l1 = 0, .l2 = std::ranges::min(strengths)}), moments);
  for (Index k = 0; const Ridge& ridge : solve_ridge_path(problem, strengths)) {
    auto& result = results[ridges[k++]];
    if (ridge.theta.empty()) continue;
    Driver driver(options.supervision);
    driver.end_epoch(problem, ridge.theta, ridge.loss);
    driver.finish(Outcome::converged);
    result = result_of(problem, ridge.theta, driver);
  }
  return results;
}

Results fit_automatically(const Dataset& data, const FitOptions& options, const Penalties& path) {
  Trail trail{.fits = std::ssize(path)};
  const bool with_products =
      suits_least_squares(data.shape(), with_strengths(options.model, path[0]), trail.fits);
  const auto moments = options.moments
                           ? options.moments
                           : std::make_shared<Moments>(compute_moments(data, with_products));
  require_resolved(*moments);
  Results results;
  Vector theta;
  auto ridges = fit_ridges(data, options, path, moments);
  for (const Strengths strengths : path) {
    if (auto& ridge = ridges[results.size()]) {
      results.push_back(std::move(*ridge));
      continue;
    }
    Problem problem = Problem::conditioned(data, with_strengths(options.model, strengths), moments);
    // Where many models may be optimal, the start would decide between them.
    const bool on_trail = trail.fits > 1 && problem.penalty.active() && !problem.loss->sharp();
    if (!on_trail || theta.empty()) {
      theta = options.start.empty() ? Vector() : problem.from_raw(options.start);
    }
    Driver driver(options.supervision, on_trail ? &trail : nullptr);
    theta = solve_automatic(problem, std::move(theta), *options.tol, driver);
    trail.last_loss = driver.history().loss.back();
    results.push_back(result_of(problem, theta, driver));
  }
  return results;
}

Results fit_all_columns(const Dataset& data, const FitOptions& options, const Penalties& path) {
  return options.descent ? fit_by_descent(data, options, path)
                         : fit_automatically(data, options, path);
}

// The last resorts, for degenerate problems, need all rows in one place.
Results fit_partitions(const Dataset& data, const FitOptions& options, const Penalties& path) {
  Results results = fit_all_columns(data, options, path);
  const bool stalled = std::ranges::count(results, Outcome::stalled, &FitResult::outcome) > 0;
  const auto table = stalled && !options.descent ? data.take_columns({}) : nullptr;
  return table ? fit_all_columns(*table, options, path) : results;
}

Results fit_used_columns(const Table& table, const FitOptions& options, const Penalties& path) {
  const Index columns = table.shape().columns;
  const UsedColumns used(table);
  Results results =
      used.naming_columns([&] { return fit_all_columns(*used.table, options, path); });
  const Index width = std::ssize(used.columns);
  for (FitResult& result : results) {
    Vector raw(std::ssize(result.raw) / width * (columns + 1));
    for (Index j = 0; j < std::ssize(result.raw); ++j) {
      raw[j / width * (columns + 1) + used.columns[j % width]] = result.raw[j];
    }
    result.raw = std::move(raw);
  }
  return results;
}

}  // namespace

FitResult result_of(const Problem& problem, const Vector& theta, Driver& driver) {
  return {.raw = driver.best_validated().empty() ? problem.to_raw(theta) : driver.best_validated(),
          .outcome = driver.separated() && driver.outcome() != Outcome::stopped_early
                         ? Outcome::separated
                         : driver.outcome(),
          .epochs = driver.epochs(),
          .history = std::move(driver.history()),
          .delta = problem.spec.loss.parameter};
}

Results fit(const Dataset& data, const FitOptions& options, const Penalties& path) {
  if (data.local() == nullptr) return fit_partitions(data, options, path);
  const Table& table = *data.local();
  const Matrix& matrix = table.matrix();
  const bool mostly_empty =
      matrix.sparse() && matrix.columns() > 1000 && matrix.stored() < 8 * matrix.columns();
  const bool self_contained =
      options.start.empty() && !options.moments && options.supervision.validation == nullptr;
  return mostly_empty && self_contained ? fit_used_columns(table, options, path)
                                        : fit_all_columns(table, options, path);
}

}  // namespace gdcore
