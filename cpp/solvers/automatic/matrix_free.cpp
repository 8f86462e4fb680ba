#include "solvers/automatic/matrix_free.hpp"

#include "solvers/lbfgs.hpp"
#include "solvers/smoothing.hpp"

namespace gdcore {

Solution solve_matrix_free(const Problem& problem, Vector theta, const Goal& goal, Driver& driver,
                           Index most_passes) {
  const Index first_epoch = driver.epochs();
  Smoothing smoothing(problem.loss,
                      problem.loss->kink() ? problem.evaluate(theta, Want::value).loss : 0);
  Lbfgs lbfgs(problem, driver);
  lbfgs.start(smoothing.loss(), std::move(theta));
  const Point& point = lbfgs.point();
  // Borderline coefficients reach zero only well after the objective has settled.
  const double margin = problem.penalty.has_l1 && goal.tol < 1e-4 ? 1e-2 : 1;
  const auto seems_done = [&] {
    return lbfgs.likely_gap() + point.slack <=
           std::max(margin * goal.wanted(point.objective), 1e-17 * point.objective);
  };
  const auto converged = [&] {
    const double gap = goal.rough ? lbfgs.likely_gap() : lbfgs.gap_bound();
    return gap + point.slack <= goal.required(point.objective);
  };
  while (driver.running() && driver.epochs() - first_epoch < most_passes) {
    // At a sharp kink, the bound hardly falls any further.
    if (seems_done() && (converged() || problem.loss->sharp())) break;
    const bool moved = lbfgs.step();
    if (smoothing.active() && (!moved || lbfgs.likely_gap() <= 0.05 * point.slack) &&
        point.slack > goal.required(point.objective) / 2 && driver.running()) {
      smoothing.narrow(point.loss, 4);
      lbfgs.start(smoothing.loss(), point.theta);
    } else if (!moved) {
      break;
    }
  }
  return {.theta = point.theta, .converged = converged()};
}

}  // namespace gdcore
