// Batch descent without a rate from the user: L-BFGS, on a smoothed loss while that has a kink.
#include "solvers/descent/loops.hpp"
#include "solvers/lbfgs.hpp"
#include "solvers/smoothing.hpp"

namespace gdcore {

Vector descend_preconditioned(const Descent& descent, Vector theta) {
  const auto& [problem, options, driver, referee] = descent;
  const bool sharp = problem.loss->sharp();
  Lbfgs lbfgs(problem, driver);
  auto loss_in_use = problem.loss;
  Smoothing smoothing(loss_in_use, referee.baseline().objective);
  lbfgs.start(smoothing.loss(), std::move(theta));
  const Point& point = lbfgs.point();
  Point best = point;
  const Vector start = point.theta;
  Index stage_steps = 0;

  while (driver.running()) {
    const Index epochs = driver.epochs();
    const bool moved = lbfgs.step();
    ++stage_steps;
    if (!smoothing.active() || point.objective <= best.objective) best = point;
    if (sharp) referee.observe(best.theta, best.objective, Referee::Progress::noisy);
    const double gap = moved ? lbfgs.likely_gap() : 0;
    const bool stage_done = smoothing.active() && gap <= 0.02 * point.slack;
    if (!smoothing.active() &&
        std::min(gap, 100 * lbfgs.expected_gain()) <= referee.allowance(point.objective)) {
      referee.check(point.theta, point.objective);
    }
    if (!driver.running()) break;

    if (problem.loss == loss_in_use && (stage_done || stage_steps % 4 == 0)) {
      referee.follow_delta(point.theta);
    }
    if (problem.loss != loss_in_use) {
      loss_in_use = problem.loss;
      smoothing = Smoothing(loss_in_use, problem.evaluate(point.theta, Want::value).loss);
      best.objective = std::numeric_limits<double>::infinity();
    } else if (stage_done) {
      smoothing.narrow(point.loss, 4);
    } else if (!moved && referee.judging()) {
      driver.finish(Outcome::stalled);
      break;
    } else if (moved || driver.epochs() > epochs) {
      continue;
    }
    lbfgs.start(smoothing.loss(), point.theta);
    stage_steps = 0;
  }
  // An epoch or two may end before any trial has succeeded.
  if (driver.outcome() == Outcome::out_of_epochs && point.theta == start) {
    return lbfgs.cautious_step();
  }
  return std::move(best.theta);
}

}  // namespace gdcore
