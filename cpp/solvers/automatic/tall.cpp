// A sample of the rows gives a start. Newton then minimizes the loss, or for a kink a smoothed loss
// whose quadratic zone narrows in stages. Once that zone holds few rows, the signs of all other
// residuals are settled, and the interior point method solves what is left exactly.
#include "solvers/automatic/tall.hpp"

#include "solvers/automatic/interior_point.hpp"
#include "solvers/automatic/near_kink.hpp"
#include "solvers/smoothing.hpp"

namespace gdcore {
namespace {

// More would mean that the Hessian misses a direction.
constexpr Index max_newton_steps = 100;

// As many rows as the interior point method should be given: about four passes' worth.
Index few_rows(const Problem& problem) {
  const Shape& shape = problem.data->shape();
  const auto affordable =
      static_cast<Index>(problem.pass_cost() / (4 * (shape.gram_row_cost + 250)));
  return std::max(
      {24 * problem.width(), std::min(affordable, shape.most_rows_gathered() / 8), Index{800}});
}

struct Start {
  Vector theta;
  double mean_loss;
  std::shared_ptr<const Table> sample;
};

Start start_from_sample(const Problem& problem, Vector theta, const Goal& goal) {
  const Shape& shape = problem.data->shape();
  const Index count = std::min({Newton::sample_size(shape), shape.rows / 8,
                                std::max(shape.most_rows_gathered() / 8, 8 * problem.width())});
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

// Puts a good share of the residuals in the quadratic zone: more from a cold start, and fewer for
// an extreme quantile, where the zone must stay within the tail.
double first_softness(const Problem& problem, const Start& start, bool warm) {
  const bool sharp = problem.loss->sharp();
  if (warm && !sharp) return 0;
  const Kink kink = *problem.loss->kink();
  const double width = kink.high - kink.low;
  const double tail = std::min(-kink.low, kink.high) / width;
  const double share = (start.sample || warm ? 0.5 : 1.2) * std::min(tail * 2, 0.5);
  const Dataset& measured = start.sample ? *start.sample : *problem.data;
  const double reach =
      measured.residual_quantile(problem.centering, start.theta, Residual::absolute_value, share);
  // With ties, that share may all be zero.
  return std::max(2 * reach / width,
                  sharp ? 0.01 / problem.loss->typical_curvature(start.mean_loss) : 0);
}

Solution solve_kinked(const Problem& problem, Start start, bool warm, const Goal& goal,
                      Driver& driver) {
  const Kink kink = *problem.loss->kink();
  const double width = kink.high - kink.low;
  const Shape& shape = problem.data->shape();
  const double zone_share =
      std::min(static_cast<double>(few_rows(problem)) / 2 / static_cast<double>(shape.rows), 0.5);
  Smoothing smoothing(problem.loss, start.mean_loss);
  smoothing.set_softness(first_softness(problem, start, warm));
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
                        .most_steps = 40,
                        .evidence = !goal.rough};
  double last_slack = std::numeric_limits<double>::infinity();
  // The interior point method on all rows is the sure way, so this gets about as long as that.
  const bool local = problem.data->local() != nullptr;
  const double patience = !local && shape.rows > shape.most_rows_gathered()
                              ? HUGE_VAL
                              : static_cast<double>(driver.epochs()) + (local ? 20 : 60) +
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
    const double in_zone = point.slack / (smoothing.softness() * width * width / 24);
    const bool small_slack = target.final && point.slack <= goal.wanted(point.objective) / 2;
    if (small_slack && !problem.penalty.has_l1) return {.theta = point.theta, .converged = true};
    if ((in_zone <= 2 * zone_share || small_slack) && smoothing.softness() > 8 * kink.softness) {
      const Index most_rows =
          std::max(8 * few_rows(problem), std::min(shape.rows / 8, shape.most_rows_gathered()));
      if (auto exact =
              solve_near_kink(problem, smoothing.loss(), newton, most_rows, goal, driver)) {
        return {.theta = std::move(*exact), .converged = true};
      }
    }
    if (target.final && point.slack <= goal.required(point.objective) / 2 &&
        (small_slack || smoothing.softness() < 1e-9 * point.loss / (width * width))) {
      return {.theta = point.theta, .converged = true};
    }
    smoothing.narrow(point.loss, std::clamp(in_zone / zone_share, 3.0, 6.0));
  }
  if (!driver.running() || !local) {
    return {.theta = std::move(theta), .converged = false};
  }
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
  if (warm && problem.loss->sharp()) {
    start.mean_loss = problem.evaluate(start.theta, Want::value).loss;
  }
  if (problem.loss->kink()) return solve_kinked(problem, std::move(start), warm, goal, driver);

  Newton newton(problem, driver, problem.loss->typical_curvature(start.mean_loss), 0.01);
  const bool converged = newton.minimize(
      *problem.loss, std::move(start.theta),
      {.wanted = [&](const Point& point) { return goal.wanted(point.objective); },
       .required = [&](const Point& point) { return goal.required(point.objective); },
       .most_steps = max_newton_steps,
       .evidence = !goal.rough});
  return {.theta = newton.theta(), .converged = converged, .drifting = newton.drifting()};
}

}  // namespace gdcore
