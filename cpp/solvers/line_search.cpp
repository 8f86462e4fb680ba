#include "solvers/line_search.hpp"

namespace gdcore {
namespace {

constexpr int most_trials = 30;
constexpr double sufficient_decrease = 1e-4;
constexpr double still_steep = 0.9;

Vector move_along(const Problem& problem, Vector theta, const Vector& direction, double length,
                  Path path) {
  const bool stop_at_zero = path == Path::within_orthant && problem.penalty.has_l1;
  for (Index j = 0; j < problem.size(); ++j) {
    const double moved = theta[j] + length * direction[j];
    theta[j] = stop_at_zero && problem.penalty.l1[j] > 0 && moved * theta[j] < 0 ? 0 : moved;
  }
  return theta;
}

double slope_at(const Problem& problem, const Point& point, const Vector& direction) {
  if (!problem.penalty.has_l1) return simd::dot(point.gradient, direction);
  double slope = 0;
  for (Index j = 0; j < problem.size(); ++j) {
    if (point.theta[j] == 0) continue;
    slope +=
        direction[j] * (point.gradient[j] + std::copysign(problem.penalty.l1[j], point.theta[j]));
  }
  return slope;
}

struct Trial {
  double length;
  double value;
  double slope;
};

// The minimum of the parabola through `low` and the value at `high`, kept off the ends.
double interpolate(const Trial& low, const Trial& high) {
  const double span = high.length - low.length;
  const double share = -low.slope * span / (2 * (high.value - low.value - low.slope * span));
  // Once a short step has proved too timid, the parabola is no guide: there is a wall ahead.
  const double least = low.length > 0 ? 0.4 : 0.02;
  return low.length + span * (std::isfinite(share) ? std::clamp(share, least, 0.7) : least);
}

// On a quadratic, one trial tells the best length and the gradient there, which makes a
// quasi-Newton method as fast as conjugate gradients.
Step exact_step(const Problem& problem, const Point& from, Point trial, double slope,
                double trial_slope) {
  const double length = slope / (slope - trial_slope);
  simd::add_scaled(trial.theta, length - 1, simd::difference(trial.theta, from.theta));
  simd::add_scaled(trial.gradient, length - 1, simd::difference(trial.gradient, from.gradient));
  // From the trial's value, so that errors do not add up from step to step.
  trial.objective = trial.smooth = std::max(trial.smooth + (length - 1) * trial_slope / 2, 0.0);
  trial.loss = std::max(trial.objective - problem.penalty.value(trial.theta), 0.0);
  return {.point = std::move(trial), .length = length};
}

}  // namespace

std::optional<Step> line_search(const Problem& problem,
                                const std::function<Point(Vector)>& evaluate, const Point& from,
                                const Vector& direction, double slope, Path path, Driver& driver,
                                double noise) {
  noise += rounding_share * std::abs(from.smooth);
  std::optional<Step> best;
  Trial low{.length = 0, .value = from.smooth, .slope = slope};
  std::optional<Trial> high;
  // No objective is negative, which limits how far a slope can be trusted.
  double length = problem.least_squares() ? 1 : std::min(1.0, -4 * from.smooth / slope);
  for (int trial = 0; trial < most_trials && driver.running(); ++trial) {
    Point point = evaluate(move_along(problem, from.theta, direction, length, path));
    const Trial here{
        .length = length, .value = point.smooth, .slope = slope_at(problem, point, direction)};
    // Reaching much further than the trial would magnify the rounding in its gradient.
    if (trial == 0 && problem.least_squares() && !problem.penalty.has_l1 &&
        here.slope > 0.8 * slope && here.slope < -100 * slope) {
      Step step = exact_step(problem, from, std::move(point), slope, here.slope);
      driver.end_epoch(problem, step.point.theta, step.point.loss);
      return -slope > 1e-6 * rounding_share * from.smooth ? std::optional(std::move(step))
                                                          : std::nullopt;
    }
    // Close to the optimum the values drown in rounding long before the slopes do.
    const bool flatter = here.value <= from.smooth + noise && std::abs(here.slope) < -slope / 2;
    const bool lower =
        here.value < low.value && here.value <= from.smooth + sufficient_decrease * length * slope;
    const double loss_before = from.loss;
    if (lower || flatter) best = Step{.point = std::move(point), .length = length};
    if (best) best->evaluated_last = lower || flatter;
    driver.end_epoch(problem, best ? best->point.theta : from.theta,
                     best ? best->point.loss : loss_before);
    if (lower || flatter) {
      if ((path == Path::to_model_optimum && !high) || here.slope >= still_steep * slope) break;
      low = here;
    } else {
      if (-slope * (length - low.length) < noise) break;
      high = here;
    }
    length = high ? interpolate(low, *high) : 4 * length;
  }
  return best;
}

}  // namespace gdcore
