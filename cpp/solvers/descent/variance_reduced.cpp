// SGD and mini-batch descent without a rate from the user.
//
// Each row remembers its last derivative, and a step follows the change in it plus the mean over
// all rows, so the noise dies out at the optimum. The change is found implicitly, at the point that
// the step leads to, so that no rate and no outlying row can overshoot, and kinks need no smoothing
// (Point-SAGA: Defazio, 2016). The best rate is the one at which θ and the remembered derivatives
// travel equally far, and it is measured as the fit goes on.
#include "solvers/descent/geometry.hpp"
#include "solvers/descent/loops.hpp"
#include "solvers/descent/sweep.hpp"

namespace gdcore {
namespace {

class RateBalance {
 public:
  RateBalance(const Descent& descent, const StepPlan& plan, RowMemory& memory, Vector theta)
      : plan_(plan),
        table_(*descent.problem.data->local()),
        memory_(memory),
        theta_(std::move(theta)),
        derivatives_(table_.shape().rows * plan.problem.outputs()) {
    const Index rows = table_.shape().rows;
    double total = 1e-200;
    for (Index i = 0; i < rows; ++i) total += memory.exposure(i);
    const Loss& loss = *plan.problem.loss;
    const double curvature = loss.typical_curvature(descent.referee.baseline().objective);
    rate_ = std::min(loss.kink() ? 1 / std::sqrt(total) : 3 / std::sqrt(total),
                     static_cast<double>(rows) / total) /
            curvature;
  }

  [[nodiscard]] double rate() const { return rate_; }

  void limit(double most) {
    most_ = most;
    rate_ = std::min(rate_, most);
  }

  // Longer and longer windows, so that slow directions come to outweigh the noise.
  void end_epoch(const Vector& theta) {
    ++epochs_;
    if (10 * (epochs_ - measured_at_) < 3 * epochs_) return;
    measured_at_ = epochs_;
    const double balanced = 0.9 * std::sqrt(theta_travel(theta) / derivative_travel());
    if (balanced > 0) rate_ *= std::clamp(std::pow(balanced / rate_, 0.6), 0.25, 4.0);
    rate_ = std::min(rate_, most_);
  }

 private:
  double theta_travel(const Vector& theta) {
    double total = 0;
    for (Index j = 0; j < std::ssize(theta); ++j) {
      const double move = theta[j] - std::exchange(theta_[j], theta[j]);
      if (plan_.metric[j] > 0) total += move * move / plan_.metric[j];
    }
    return total;
  }

  double derivative_travel() {
    const Index outputs = plan_.problem.outputs();
    const double* weights = table_.weights();
    const double total =
        parallel_sum(table_.context(), Chunks::plan(table_.shape().rows, 8), [&](Range chunk) {
          double sum = 0;
          for (Index i = chunk.first; i < chunk.end(); ++i) {
            for (Index k = 0; k < outputs; ++k) {
              const double now = memory_.derivatives(i)[k];
              const double move = now - std::exchange(derivatives_[i * outputs + k], now);
              sum += (weights == nullptr ? 1 : weights[i]) * memory_.exposure(i) * move * move;
            }
          }
          return sum;
        });
    return total * static_cast<double>(table_.shape().rows) / table_.shape().weight;
  }

  const StepPlan& plan_;
  const Table& table_;
  RowMemory& memory_;
  Vector theta_;
  Vector derivatives_;
  double rate_;
  double most_ = std::numeric_limits<double>::infinity();
  Index epochs_ = 0;
  Index measured_at_ = 0;
};

}  // namespace

Vector descend_variance_reduced(const Descent& descent, Vector theta) {
  const auto& [problem, options, driver, referee] = descent;
  const Table& table = *problem.data->local();
  const bool from_baseline = theta == referee.baseline().theta;
  if (table.shape().sparse) center_dense_columns_only(problem, theta);
  const StepPlan plan{.problem = problem,
                      .metric = conditioned_metric(problem),
                      .batch_size = options.batch_size,
                      .momentum = 0,
                      .variance_reduced = true};
  RowMemory memory(row_exposure(plan, table, options.shuffle), problem.outputs());
  Sweep sweep(plan, table, options, &memory);
  RateBalance balance(descent, plan, memory, theta);
  RateSchedule schedule(options.schedule);
  Point best = from_baseline ? Point{.theta = theta, .objective = referee.baseline().objective}
                             : problem.evaluate(theta, Want::value);
  const double start_objective = std::max(best.objective, referee.baseline().objective);
  double previous_objective = best.objective;
  // Blank memories would throw a good start away, so steps of length zero fill them first.
  if (best.objective < referee.baseline().objective * (1 - 1e-9)) {
    Driver unrecorded({});
    sweep.run_epoch(theta, 0, unrecorded);
  }
  Vector previous = theta;

  while (driver.running()) {
    const auto loss_in_use = problem.loss;
    const double loss = sweep.run_epoch(theta, balance.rate() * schedule.factor(), driver);
    // The running loss is free, and good enough to steer by until there is a result to choose.
    const bool exact = referee.judging() || driver.on_last_epoch();
    const double objective = exact ? problem.evaluate(theta, Want::value).objective
                                   : loss + problem.penalty.value(theta);
    if (driver.on_last_epoch() && !referee.judging()) {
      best = problem.evaluate(best.theta, Want::value);
    }
    if (objective < best.objective) {
      best.theta = theta;
      best.objective = objective;
    }
    if (!(objective <= 100 * start_objective)) {
      // Rows in a fixed, sorted order can set off oscillations. Start again, more gently.
      theta = best.theta;
      memory.forget();
      sweep.reset();
      balance.limit(balance.rate() / 4);
    } else if (options.schedule == Schedule::automatic) {
      balance.end_epoch(theta);
    }
    driver.end_epoch(problem, theta, loss);
    schedule.end_epoch(objective);
    referee.observe(best.theta, best.objective, Referee::Progress::noisy);
    if (!driver.running()) break;

    referee.follow_delta(theta);
    if (problem.loss != loss_in_use) {
      best = problem.evaluate(theta, Want::value);
      schedule.forget_objective();
    }
    // Momentum carries over from epoch to epoch, for as long as that helps.
    if (options.momentum) {
      const Vector move = simd::difference(theta, previous);
      previous = theta;
      if (objective < previous_objective) simd::add_scaled(theta, *options.momentum, move);
      previous_objective = objective;
    }
  }
  return std::move(best.theta);
}

}  // namespace gdcore
