#include "solvers/automatic/automatic.hpp"

#include "solvers/lbfgs.hpp"
#include "solvers/smoothing.hpp"

namespace gdcore {

Vector solve_automatic(Problem& problem, Vector theta, double tol, Driver& driver) {
  const Baseline baseline(problem);
  Smoothing smoothing(problem.loss, problem.evaluate(theta, Want::value).loss);
  Lbfgs lbfgs(problem, driver);
  lbfgs.start(smoothing.loss(), std::move(theta));
  const Point& point = lbfgs.point();
  while (driver.running()) {
    const double gap = lbfgs.step() ? lbfgs.gap() : 0;
    if (gap + point.slack <= baseline.allowance(tol, point.objective)) {
      driver.finish(Outcome::converged);
    } else if (smoothing.active() && gap <= 0.02 * point.slack) {
      smoothing.narrow(point.loss, 4);
      lbfgs.start(smoothing.loss(), point.theta);
    }
  }
  return point.theta;
}

}  // namespace gdcore
