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
  double gap = lbfgs.gap();
  while (driver.running() && driver.epochs() - first_epoch < most_passes &&
         gap + point.slack >
             std::max(margin * goal.wanted(point.objective), 1e-17 * point.objective)) {
    const bool moved = lbfgs.step();
    gap = moved || !driver.running() ? lbfgs.gap() : 0;
    if (smoothing.active() && gap <= 0.05 * point.slack && driver.running()) {
      if (point.slack <= goal.required(point.objective) / 2) break;
      smoothing.narrow(point.loss, 4);
      lbfgs.start(smoothing.loss(), point.theta);
      gap = lbfgs.gap();
    }
  }
  return {.theta = point.theta, .converged = gap + point.slack <= goal.required(point.objective)};
}

}  // namespace gdcore
