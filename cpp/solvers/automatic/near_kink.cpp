#include "solvers/automatic/near_kink.hpp"

#include "solvers/automatic/interior_point.hpp"

namespace gdcore {
namespace {

struct Attempt {
  Vector theta;
  bool optimal;
};

// Replacing the loss of the other rows by its tangent gives a lower bound on the objective, so the
// gap of that smaller problem's solution is known after one more pass.
Attempt solve_on_rows(const Problem& problem, const Table& near, const Loss& smoothed,
                      const Point& point, const Goal& goal, Driver& driver) {
  Problem part = problem;
  part.data = &near;
  const double share = near.shape().weight / problem.data->shape().weight;
  const auto loss_gradient = [&](const Point& at) {
    Vector gradient = at.gradient;
    problem.penalty.add_l2_gradient(at.theta, gradient, -1);
    return gradient;
  };
  const Point part_before = part.evaluate(smoothed, point.theta, Want::gradient);
  Vector linear = loss_gradient(point);
  simd::add_scaled(linear, -share, loss_gradient(part_before));

  Driver inner = unsupervised(40);
  const double wanted = goal.baseline.allowance(
      std::clamp(goal.aim, 1e-15, problem.penalty.has_l1 ? 1e-13 : 1e-10), point.objective);
  const double required = goal.required(point.objective) / 2;
  Solution solution = solve_interior_point(
      problem, near, linear, point.loss - share * part_before.loss, point.theta, goal.baseline,
      [&](double) { return wanted; }, [&](double) { return required; }, inner);
  if (!solution.converged) return {.theta = std::move(solution.theta), .optimal = false};
  const Point after = problem.evaluate(solution.theta, Want::value);
  const double bound = point.loss +
                       share * (part.evaluate(after.theta, Want::value).loss - part_before.loss) +
                       simd::dot(linear, simd::difference(after.theta, point.theta));
  const bool optimal =
      after.loss - bound <=
      std::max(std::min(goal.wanted(after.objective), required), 1e-14 * after.objective);
  const Point& kept = optimal ? after : point;
  driver.end_epoch(problem, kept.theta, kept.loss);
  return {.theta = std::move(solution.theta), .optimal = optimal};
}

}  // namespace

// Rows that an attempt has moved across the kink join the next.
std::optional<Vector> solve_near_kink(const Problem& problem, const Loss& smoothed,
                                      const Newton& newton, Index most_rows, const Goal& goal,
                                      Driver& driver) {
  const Kink zone = *smoothed.kink();
  const Point& point = newton.point();
  const double distance = (zone.high - zone.low) * zone.softness / 2;
  std::vector<Vector> tried = newton.neighbours(1.5 * distance);
  for (int attempts = 0; attempts < 4 && driver.running(); ++attempts) {
    const auto near = problem.data->rows_near_fit(problem.centering, tried, distance, most_rows);
    if (!near || near->shape().rows == 0) break;
    Attempt attempt = solve_on_rows(problem, *near, smoothed, point, goal, driver);
    if (attempt.optimal) return std::move(attempt.theta);
    tried.push_back(std::move(attempt.theta));
  }
  return std::nullopt;
}

}  // namespace gdcore
