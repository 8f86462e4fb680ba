// A sample of the rows gives a start. Newton then minimizes the loss, or for a kink a smoothed loss
// whose quadratic zone narrows in stages. Once that zone holds few rows, the signs of all other
// residuals are settled, and the interior point method solves what is left exactly.
#include "solvers/automatic/tall.hpp"

#include "solvers/automatic/interior_point.hpp"
#include "solvers/automatic/newton.hpp"
#include "solvers/smoothing.hpp"

namespace gdcore {
namespace {

// As many rows as the interior point method should be given: about four passes' worth.
Index few_rows(const Problem& problem) {
  const Shape& shape = problem.data->shape();
  const auto affordable =
      static_cast<Index>(problem.pass_cost() / (4 * (shape.gram_row_cost + 250)));
  return std::max({24 * problem.width(), affordable, Index{800}});
}

struct Start {
  Vector theta;
  double mean_loss;
  std::shared_ptr<const Table> sample;
};

Start start_from_sample(const Problem& problem, Vector theta, const Goal& goal) {
  const Index count =
      std::min(Newton::sample_size(problem.data->shape()), problem.data->shape().rows / 8);
  const auto sample =
      problem.data->sample_rows(count, *problem.loss, problem.centering, problem.intercepts(theta));
  Problem smaller = problem;
  smaller.data = sample.get();
  // As much ridge as one row's worth of data, for columns and classes that the sample hardly has.
  const double ridge =
      problem.loss->typical_curvature(goal.baseline.objective) / static_cast<double>(2 * count);
  const Vector spread = problem.spread();
  for (Index j = 0; j < problem.size(); ++j) {
    if (j % problem.width() != problem.columns()) smaller.penalty.l2[j] += ridge * spread[j];
  }
  smaller.penalty.has_l2 = true;
  Driver driver = unsupervised(60);
  // The sample's own error is about this large, so more digits would be wasted.
  const double noise = static_cast<double>(problem.size()) / static_cast<double>(count);
  theta = solve_tall(smaller, std::move(theta), false, goal.loosened(noise / 4), driver).theta;
  const double mean_loss = smaller.evaluate(theta, Want::value).loss;
  return {.theta = std::move(theta), .mean_loss = mean_loss, .sample = sample};
}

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
      problem, near, linear, point.theta, [&](double) { return wanted; },
      [&](double) { return required; }, inner);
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

Solution solve_kinked(const Problem& problem, Start start, bool warm, const Goal& goal,
                      Driver& driver) {
  const Kink kink = *problem.loss->kink();
  const Dataset& measured = start.sample ? *start.sample : *problem.data;
  const auto rows = static_cast<double>(problem.data->shape().rows);
  const double zone_share = std::min(static_cast<double>(few_rows(problem)) / 2 / rows, 0.5);
  // The softness at which about this share of the residuals lies in the quadratic zone.
  const auto softness_for = [&](double share, const Dataset& data, const Vector& theta) {
    return 2 * data.residual_quantile(problem.centering, theta, Residual::absolute_value, share) /
           (kink.high - kink.low);
  };
  const double tail = std::min(-kink.low, kink.high) / (kink.high - kink.low);
  Smoothing smoothing(problem.loss, start.mean_loss);
  if (problem.loss->sharp() || !warm) {
    const double usual = 1 / problem.loss->typical_curvature(start.mean_loss);
    smoothing.set_softness(
        std::max(softness_for((start.sample || warm ? 0.5 : 1.2) * std::min(tail * 2, 0.5),
                              measured, start.theta),
                 problem.loss->sharp() ? usual / 100 : 0));
  } else {
    smoothing.set_softness(0);
  }

  Newton newton(problem, driver, smoothing.loss().typical_curvature(start.mean_loss),
                start.sample || warm ? 0.01 : 0.5);
  Vector theta = std::move(start.theta);
  const auto stage_gap = [&](const Point& point) {
    return std::max(0.05 * point.slack, goal.wanted(point.objective) / 2);
  };
  Newton::Target target{.wanted = stage_gap,
                        .required =
                            [&](const Point& point) {
                              return std::max(stage_gap(point), goal.required(point.objective) / 2);
                            },
                        .most_steps = 40};
  double last_slack = std::numeric_limits<double>::infinity();
  // The interior point method on all rows never fails, so this gets no longer than that would take.
  const Shape& shape = problem.data->shape();
  const double patience = problem.data->local() == nullptr
                              ? HUGE_VAL
                              : static_cast<double>(driver.epochs()) + 20 +
                                    3 * (shape.gram_row_cost + 250) / shape.row_cost;
  while (driver.running() && static_cast<double>(driver.epochs()) < patience) {
    target.final = !smoothing.active() || last_slack <= 30 * goal.required(start.mean_loss);
    const bool reached = newton.minimize(smoothing.loss(), std::move(theta), target);
    const Point& point = newton.point();
    theta = newton.theta();
    last_slack = point.slack;
    if (!reached) break;
    if (!smoothing.active()) return {.theta = std::move(theta), .converged = true};
    // Rows spread evenly over the zone leave this much slack each.
    const double width = kink.high - kink.low;
    const double in_zone = point.slack / (smoothing.softness() * width * width / 24);
    const bool small_slack = target.final && point.slack <= goal.wanted(point.objective) / 2;
    if (small_slack && !problem.penalty.has_l1) return {.theta = point.theta, .converged = true};
    if ((in_zone <= 2 * zone_share || small_slack) && smoothing.softness() > 8 * kink.softness) {
      const Index most_rows = std::max(8 * few_rows(problem), problem.data->shape().rows / 8);
      if (auto exact = solve_near_kink(problem, smoothing.loss(), newton, most_rows, goal, driver))
        return {.theta = std::move(*exact), .converged = true};
    }
    if (point.slack <= goal.required(point.objective) / 2 &&
        (small_slack || smoothing.softness() < 1e-9 * point.loss / (width * width))) {
      return {.theta = point.theta, .converged = true};
    }
    smoothing.narrow(point.loss, std::clamp(in_zone / zone_share, 3.0, 6.0));
  }
  if (!driver.running() || problem.data->local() == nullptr)
    return {.theta = std::move(theta), .converged = false};
  return solve_interior_point(problem, std::move(theta), goal, driver);
}

}  // namespace

Solution solve_tall(const Problem& problem, Vector theta, bool warm, const Goal& goal,
                    Driver& driver) {
  const Index rows = problem.data->shape().rows;
  if (problem.loss->sharp() && rows <= 4 * few_rows(problem) && problem.data->local() != nullptr) {
    return solve_interior_point(problem, std::move(theta), goal, driver);
  }
  const Index sample_size = Newton::sample_size(problem.data->shape());
  // Solving a sample takes several Hessians, to save a few passes.
  const bool sampled = !warm && rows >= 4 * sample_size &&
                       (problem.loss->sharp() ||
                        Newton::refresh_cost(problem, static_cast<double>(sample_size)) < 6);
  Start start = sampled ? start_from_sample(problem, std::move(theta), goal)
                        : Start{.theta = std::move(theta), .mean_loss = goal.baseline.objective};
  if (warm && problem.loss->sharp())
    start.mean_loss = problem.evaluate(start.theta, Want::value).loss;
  if (problem.loss->kink()) return solve_kinked(problem, std::move(start), warm, goal, driver);

  Newton newton(problem, driver, problem.loss->typical_curvature(start.mean_loss), 0.01);
  const bool converged = newton.minimize(
      *problem.loss, std::move(start.theta),
      {.wanted = [&](const Point& point) { return goal.wanted(point.objective); },
       .required = [&](const Point& point) { return goal.required(point.objective); },
       .most_steps = std::numeric_limits<Index>::max()});
  return {.theta = newton.theta(), .converged = converged, .drifting = newton.drifting()};
}

}  // namespace gdcore
