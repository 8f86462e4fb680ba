#include "solvers/fit.hpp"

#include "solvers/automatic/automatic.hpp"
#include "solvers/descent/loops.hpp"

namespace gdcore {
namespace {

Vector descend(Problem& problem, const Table& table, const FitOptions& fit, Driver& driver) {
  const DescentOptions& options = *fit.descent;
  Referee referee(problem, driver, fit.tol, [&](const Vector& raw) {
    Problem exact = Problem::conditioned(table, problem.spec, problem.moments);
    Driver separate({.max_epochs = std::max<Index>(200, driver.epochs())});
    const double tol = std::min(*fit.tol / 10, 1e-7);
    const Vector theta = solve_automatic(exact, exact.from_raw(raw), tol, separate);
    return Optimum{.objective = exact.evaluate(theta, Want::value).objective,
                   .delta = exact.spec.loss.parameter};
  });
  Vector theta = options.learning_rate ? Vector(problem.size()) : referee.baseline().theta;
  if (!fit.start.empty()) theta = problem.from_raw(fit.start);
  referee.follow_delta(theta);

  const Descent descent{
      .problem = problem, .table = table, .options = options, .driver = driver, .referee = referee};
  if (options.learning_rate) return descend_textbook(descent, std::move(theta));
  if (options.batch_size < table.shape().rows)
    return descend_variance_reduced(descent, std::move(theta));
  if (options.momentum || options.schedule != Schedule::automatic) {
    return descend_textbook(descent, std::move(theta));
  }
  return descend_preconditioned(descent, std::move(theta));
}

}  // namespace

FitResult fit(const Table& table, const FitOptions& options) {
  Driver driver(options.supervision);
  Problem problem = options.descent->learning_rate
                        ? Problem::textbook(table, options.model)
                        : Problem::conditioned(table, options.model, nullptr);
  const Vector theta = descend(problem, table, options, driver);
  return {.raw = driver.best_validated().empty() ? problem.to_raw(theta) : driver.best_validated(),
          .outcome = driver.outcome(),
          .epochs = driver.epochs(),
          .history = std::move(driver.history()),
          .delta = problem.spec.loss.parameter};
}

}  // namespace gdcore
