#include "solvers/fit.hpp"

#include "solvers/automatic/automatic.hpp"
#include "solvers/descent/loops.hpp"

namespace gdcore {
namespace {

Vector descend(Problem& problem, const Table& table, const Vector& start, const FitOptions& fit,
               Driver& driver) {
  const DescentOptions& options = *fit.descent;
  Referee referee(problem, driver, fit.tol, [&](const Vector& raw) {
    // The loops promise little memory, so square matrices must be small beside X.
    ModelSpec spec = problem.spec;
    spec.most_dense = std::clamp<Index>(static_cast<Index>(std::sqrt(table.matrix().stored() / 40)),
                                        700, spec.most_dense);
    Problem exact = Problem::conditioned(table, spec, problem.moments);
    Driver separate({.max_epochs = std::max<Index>(200, driver.epochs())});
    const double tol = std::min(*fit.tol / 10, 1e-7);
    const Vector theta = solve_automatic(exact, exact.from_raw(raw), tol, separate);
    if (separate.separated()) driver.note_separation();
    return Optimum{.objective = exact.evaluate(theta, Want::value).objective,
                   .delta = exact.spec.loss.parameter,
                   .theta = options.batch_size == table.shape().rows ? theta : Vector()};
  });
  Vector theta = options.learning_rate ? Vector(problem.size()) : referee.baseline().theta;
  if (!start.empty()) theta = start;
  referee.follow_delta(theta);

  const Descent descent{
      .problem = problem, .table = table, .options = options, .driver = driver, .referee = referee};
  if (options.learning_rate) return descend_textbook(descent, std::move(theta));
  if (options.batch_size < table.shape().rows) {
    return descend_variance_reduced(descent, std::move(theta));
  }
  if (options.momentum || options.schedule != Schedule::automatic) {
    return descend_textbook(descent, std::move(theta));
  }
  return descend_preconditioned(descent, std::move(theta));
}

FitResult fit_all_columns(const Table& table, const FitOptions& options) {
  Driver driver(options.supervision);
  const ModelSpec& spec = options.model;
  Problem problem = [&] {
    if (!options.descent) return prepare_automatic(table, spec);
    return options.descent->learning_rate ? Problem::textbook(table, spec)
                                          : Problem::conditioned(table, spec, nullptr);
  }();
  const Vector start = options.start.empty() ? Vector() : problem.from_raw(options.start);
  const Vector theta = options.descent ? descend(problem, table, start, options, driver)
                                       : solve_automatic(problem, start, *options.tol, driver);
  return {.raw = driver.best_validated().empty() ? problem.to_raw(theta) : driver.best_validated(),
          .outcome = driver.separated() && driver.outcome() != Outcome::stopped_early
                         ? Outcome::separated
                         : driver.outcome(),
          .epochs = driver.epochs(),
          .history = std::move(driver.history()),
          .delta = problem.spec.loss.parameter};
}

// Hashed features leave most columns empty, and everything that costs O(p) would pay for them.
FitResult fit_used_columns(const Table& table, const FitOptions& options) {
  const Index columns = table.shape().columns;
  Indices used = table.matrix().used_columns();
  if (used.empty()) used.push_back(0);
  const auto smaller = table.take_columns(used);
  used.push_back(columns);
  FitResult result;
  try {
    result = fit_all_columns(*smaller, options);
  } catch (UnusableColumn& error) {
    error.column = used[error.column];
    throw;
  }
  const Index width = std::ssize(used);
  Vector raw(std::ssize(result.raw) / width * (columns + 1));
  for (Index j = 0; j < std::ssize(result.raw); ++j) {
    raw[j / width * (columns + 1) + used[j % width]] = result.raw[j];
  }
  result.raw = std::move(raw);
  return result;
}

}  // namespace

FitResult fit(const Table& table, const FitOptions& options) {
  const Matrix& matrix = table.matrix();
  const bool mostly_empty =
      matrix.sparse() && matrix.columns() > 1000 && matrix.stored() < 8 * matrix.columns();
  const bool self_contained = options.start.empty() && options.supervision.validation == nullptr;
  return mostly_empty && self_contained ? fit_used_columns(table, options)
                                        : fit_all_columns(table, options);
}

}  // namespace gdcore
