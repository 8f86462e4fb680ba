#include "solvers/automatic/automatic.hpp"

#include "solvers/automatic/goal.hpp"
#include "solvers/automatic/least_squares.hpp"
#include "solvers/huber_delta.hpp"

namespace gdcore {
namespace {

Baseline baseline_of(const Problem& problem, Trail* trail) {
  if (trail == nullptr) return Baseline(problem);
  if (!trail->baseline) trail->baseline.emplace(problem);
  return *trail->baseline;
}

Goal goal_for(const Problem& problem, double tol, Trail* trail = nullptr) {
  const bool small = problem.pass_cost() <= 3e5 && problem.size() <= 256;
  return {.baseline = baseline_of(problem, trail),
          .tol = tol,
          .aim = small ? std::min(tol, 1e-18) : tol};
}

// Finds where log δ equals the log of what its own fit calls for. Secant steps speed up the plain
// iteration from above, and stay between the values known to be too high and too low.
class FixedPoint {
 public:
  // `exact` says that the fit was not a rough one.
  double next(double at, double excess, bool exact) {
    End& other = excess < 0 ? low_ : high_;
    (excess < 0 ? high_ : low_) = {.at = at, .exact = exact};
    // So narrow a bracket comes from a fit that was too rough, or from a steep function.
    if (high_.at - low_.at < std::abs(excess) / 8) {
      steep_ = true;
      if (!other.exact) other.at = std::copysign(HUGE_VAL, excess);
    }
    double step = excess;
    if (last_) {
      const double slope = (excess - last_->second) / (at - last_->first);
      step = excess / std::clamp(-slope, 0.05, steep_ ? HUGE_VAL : 4.0);
    }
    last_ = {at, excess};
    const double proposed = at + std::clamp(step, std::min(excess, -1.5), std::max(excess, 1.5));
    // Where secants are no guide, every other step halves the bracket.
    halves_ = steep_ && !halves_ && std::isfinite(width());
    return !halves_ && proposed > low_.at && proposed < high_.at ? proposed
                                                                 : (low_.at + high_.at) / 2;
  }

  [[nodiscard]] bool needs_exact_fits() const { return steep_; }
  // Of the bracket, as far as that is sure.
  [[nodiscard]] double width() const {
    return low_.exact && high_.exact ? high_.at - low_.at : HUGE_VAL;
  }

 private:
  struct End {
    double at;
    bool exact = false;
  };

  End low_{.at = -HUGE_VAL};
  End high_{.at = HUGE_VAL};
  std::optional<std::pair<double, double>> last_;
  bool steep_ = false;
  bool halves_ = false;
};

// There may be several fixed points, so the search always starts from the intercept alone.
Solution solve_for_delta(Problem& problem, double tol, Driver& driver) {
  const DeltaRule rule(problem);
  bool warm = false;
  Vector theta = Baseline(problem).theta;
  problem.set_delta(rule(problem, theta));
  FixedPoint fixed_point;
  double excess = 1;
  for (int round = 0;; ++round) {
    // Digits beyond tol are not worth running out of epochs for.
    const Goal goal = goal_for(problem, tol).loosened(driver.epochs() > 100 ? tol : 0);
    // While δ is far off, its optimum is not worth all its digits.
    const double rough =
        fixed_point.needs_exact_fits() ? 0 : std::min(1e-3 * excess * excess, 1e-3);
    Solution solution = solve(problem, std::move(theta), warm, goal.loosened(rough), driver);
    const double delta = problem.spec.loss.parameter;
    excess = std::log(rule(problem, solution.theta) / delta);
    // Where a δ has many optima, the excess may jump across zero.
    const bool close = std::min(std::abs(excess), fixed_point.width()) <=
                       std::max(0.1 * std::sqrt(goal.aim), 1e-9);
    if (close && rough <= goal.tol) return solution;
    if (!driver.running() || round == 100) {
      return {.theta = std::move(solution.theta), .converged = false};
    }
    if (!close) {
      problem.set_delta(std::max(
          std::exp(fixed_point.next(std::log(delta), excess, rough <= goal.tol)), rule.floor()));
    }
    theta = std::move(solution.theta);
    warm = true;
  }
}

bool is_good_start(const Problem& problem, const Vector& start, const Goal& goal,
                   const Trail* trail) {
  // Separation shows on the way out, but not to a start that is far out already.
  if (start.empty() || (!problem.loss->of_residual() && !problem.penalty.active())) return false;
  const double objective = trail == nullptr ? problem.evaluate(start, Want::value).objective
                                            : trail->last_loss + problem.penalty.value(start);
  return objective < goal.baseline.objective;
}

}  // namespace

Vector solve_automatic(Problem& problem, Vector start, double tol, Driver& driver) {
  Solution solution;
  if (has_products(problem) || suits_least_squares(problem.data->shape(), problem.spec)) {
    const bool warm = driver.trail() != nullptr && !start.empty();
    solution =
        solve_least_squares(problem, warm ? std::move(start) : Vector(problem.size()), driver);
    if (!solution.converged) {
      solution = make_sure(problem, std::move(solution), goal_for(problem, tol), driver);
    }
  } else if (problem.spec.automatic_delta) {
    solution = solve_for_delta(problem, tol, driver);
  } else {
    const Goal goal = goal_for(problem, tol, driver.trail());
    const bool warm = is_good_start(problem, start, goal, driver.trail());
    if (!warm && driver.trail() != nullptr) driver.trail()->expansion.reset();
    solution =
        solve(problem, warm ? std::move(start) : Vector(goal.baseline.theta), warm, goal, driver);
  }
  if (driver.epochs() == 0) {
    driver.end_epoch(problem, solution.theta, problem.evaluate(solution.theta, Want::value).loss);
  }
  if (solution.drifting) driver.note_separation();
  // That can only lower an L2 penalty.
  problem.remove_common_part(solution.theta, problem.penalty.has_l1 ? problem.columns() : 0);
  driver.finish(solution.converged ? Outcome::converged : Outcome::stalled);
  return std::move(solution.theta);
}

}  // namespace gdcore
