#include "solvers/descent/geometry.hpp"
#include "solvers/descent/loops.hpp"
#include "solvers/descent/sweep.hpp"

namespace gdcore {

double stable_rate(const StepPlan& plan, double curvature) {
  const Problem& problem = plan.problem;
  double exposure = 0;
  if (plan.batch_size == problem.data->shape().rows) {
    exposure = 1.1 * top_eigenvalue(problem, *problem.data, plan.metric, 12);
  } else {
    exposure = std::ranges::max(weighted_norms(problem, *problem.data->local(), plan.metric));
    exposure /= 1 - plan.momentum;
  }
  double shrink = 0;
  for (Index j = 0; j < problem.size(); ++j) {
    shrink = std::max(shrink, 2 * plan.metric[j] * problem.penalty.l2[j]);
  }
  return 1 / std::max(curvature * exposure + shrink, 1e-300);
}

namespace {

double first_curvature(const Descent& descent) {
  return descent.problem.loss->typical_curvature(descent.referee.baseline().objective);
}

class DivergenceGuard {
 public:
  DivergenceGuard(const Descent& descent, const StepPlan& plan, const Vector& start)
      : descent_(descent),
        plan_(plan),
        monotone_(plan.batch_size == descent.problem.data->shape().rows && plan.momentum == 0 &&
                  descent.problem.least_squares()),
        previous_(start) {
    const Problem& problem = descent.problem;
    const Evaluation zero = problem.data->evaluate_constant(*problem.loss, problem.centering,
                                                            Vector(problem.outputs()));
    start_objective_ = zero.sums.loss / problem.data->shape().weight;
    if (std::ranges::any_of(start, [](double value) { return value != 0; })) {
      start_objective_ = std::max(start_objective_, problem.evaluate(start, Want::value).objective);
    }
  }

  // `objective` was measured during the epoch that led to θ.
  void end_epoch(const Vector& theta, double objective) {
    const Vector move = simd::difference(theta, previous_);
    double distance = 0;
    for (Index j = 0; j < std::ssize(move); ++j) {
      if (plan_.metric[j] > 0) distance += move[j] * move[j] / plan_.metric[j];
    }
    if (!std::isfinite(distance)) fail();
    require_below(objective, 1e6);
    least_ = std::min(least_, objective);
    suspect_ = distance > last_distance_ || objective > start_objective_;
    last_distance_ = distance;
    previous_ = theta;
  }

  // Steps that shrink cannot be running away, which spares most fits a pass.
  void check_result(const Vector& theta) const {
    // A loss with a bounded slope can only hover above its optimum, so it gets more room.
    const double factor = descent_.problem.least_squares() ? 10 : 1000;
    if (suspect_) require_below(descent_.problem.evaluate(theta, Want::value).objective, factor);
  }

 private:
  void require_below(double objective, double factor) const {
    const double limit = monotone_ ? std::min(least_ + 1e-12 * start_objective_, start_objective_)
                                   : start_objective_;
    if (!(objective <= factor * limit + descent_.referee.baseline().rounding)) fail();
  }

  [[noreturn]] void fail() const {
    compute_moments(*descent_.problem.data);  // throws if a column is to blame
    throw Divergence(descent_.driver.epochs(), stable_rate(plan_, first_curvature(descent_)));
  }

  const Descent& descent_;
  const StepPlan& plan_;
  bool monotone_;
  Vector previous_;
  double start_objective_;
  double least_ = std::numeric_limits<double>::infinity();
  double last_distance_ = 0;
  bool suspect_ = false;
};

Referee::Progress progress_of(const Descent& descent, bool whole_batch) {
  if (whole_batch && !descent.problem.loss->sharp()) return Referee::Progress::steady;
  const Schedule schedule = descent.options.schedule;
  return schedule == Schedule::invscaling ? Referee::Progress::noisy
                                          : Referee::Progress::noise_floor;
}

// Without a rate from the user, the L2 penalty counts toward a coordinate's scale.
Vector automatic_metric(const Descent& descent) {
  const Problem& problem = descent.problem;
  const double curvature = first_curvature(descent);
  Vector metric = problem.spread();
  for (Index j = 0; j < problem.size(); ++j) {
    if (metric[j] > 0) metric[j] = 1 / (metric[j] + 2 * problem.penalty.l2[j] / curvature);
  }
  return metric;
}

}  // namespace

Vector descend_textbook(const Descent& descent, Vector theta) {
  const auto& [problem, options, driver, referee] = descent;
  const StepPlan plan{.problem = problem,
                      .metric = options.learning_rate ? problem.metric : automatic_metric(descent),
                      .batch_size = options.batch_size,
                      .momentum = options.momentum.value_or(0),
                      .variance_reduced = false};
  const double first_rate =
      options.learning_rate ? *options.learning_rate : stable_rate(plan, first_curvature(descent));
  const bool free_to_adapt = !options.learning_rate && options.schedule == Schedule::automatic;
  RateSchedule schedule(free_to_adapt && problem.loss->kink() ? Schedule::adaptive
                                                              : options.schedule);
  DivergenceGuard guard(descent, plan, theta);
  std::optional<Sweep> sweep;
  if (plan.batch_size < problem.data->shape().rows) {
    sweep.emplace(plan, *problem.data->local(), options, nullptr);
  }
  Vector last_move(plan.momentum > 0 && !sweep ? theta.size() : 0);
  // A pass at the new θ judges this epoch, and for whole batches also drives the next.
  std::optional<Point> point;

  while (driver.running()) {
    const double rate = first_rate * schedule.factor();
    const auto loss_in_use = problem.loss;
    double loss = 0;
    double objective = 0;
    if (sweep) {
      loss = sweep->run_epoch(theta, rate, driver);
      objective = loss + problem.penalty.value(theta);
    } else {
      if (!point) point = problem.evaluate(theta);
      loss = point->loss;
      objective = point->objective;
      // StepRule applies the L2 term itself.
      problem.penalty.add_l2_gradient(theta, point->gradient, -1);
      StepRule(plan, rate).apply(theta, point->gradient, plan.momentum, last_move);
    }
    point.reset();
    driver.end_epoch(problem, theta, loss);
    guard.end_epoch(theta, objective);
    schedule.end_epoch(loss + problem.penalty.value(theta));
    if (driver.running()) referee.follow_delta(theta);
    if (referee.judging()) {
      const auto judged_by = problem.loss;
      point = problem.evaluate(theta, sweep ? Want::value : Want::gradient);
      referee.observe(theta, point->objective, progress_of(descent, !sweep));
      if (problem.loss != judged_by) point.reset();
    }
    if (problem.loss != loss_in_use) schedule.forget_objective();
  }
  guard.check_result(theta);
  return theta;
}

}  // namespace gdcore
