#include "solvers/descent/geometry.hpp"
#include "solvers/descent/loops.hpp"
#include "solvers/descent/sweep.hpp"
#include "solvers/stream/steps.hpp"

namespace gdcore {
namespace {

// A step divides weights by their mean in the chunk, but should go by their mean in the stream.
// Returns the factor that makes up for that in the rate, and takes it out of the penalty.
double weigh_chunk(const Arrival& arrival) {
  const Shape& shape = arrival.chunk().shape();
  const double factor = shape.weight / static_cast<double>(shape.rows) / arrival.row_weight();
  Problem& problem = arrival.problem;
  for (double& value : problem.penalty.l1) value /= factor;
  for (double& value : problem.penalty.l2) value /= factor;
  problem.spec.l1 /= factor;
  problem.spec.l2 /= factor;
  return factor;
}

// Chunks differ, so the adaptive schedule asks whether an epoch has helped on its own chunk.
template <class Epoch>
void run_adapting(const Arrival& arrival, Schedule schedule, const Vector& theta,
                  const Epoch& epoch) {
  const auto objective = [&] {
    return schedule == Schedule::adaptive ? arrival.problem.evaluate(theta, Want::value).objective
                                          : 0;
  };
  const double before = objective();
  const double loss = epoch();
  if (schedule == Schedule::adaptive && objective() >= before) arrival.stream.rate_factor /= 2;
  arrival.driver.end_epoch(arrival.problem, theta, loss);
}

DescentOptions for_this_call(DescentOptions options, const Stream& stream) {
  options.seed += static_cast<std::uint64_t>(stream.calls) - 1;
  return options;
}

}  // namespace

Vector absorb_by_implicit_steps(const Arrival& arrival, Vector theta,
                                const DescentOptions& options) {
  Problem& problem = arrival.problem;
  Stream& stream = arrival.stream;
  const Table& chunk = arrival.chunk();
  if (chunk.shape().sparse) center_dense_columns_only(problem, theta);
  Vector iterate = stream.iterate.empty() ? theta : problem.from_raw(stream.iterate);

  // Each coefficient slows down with the number of rows that have held its column.
  const bool falls =
      options.schedule == Schedule::automatic || options.schedule == Schedule::invscaling;
  const double rows = falls ? stream.rows + stream.prior_weight / arrival.row_weight() : 1e4;
  Vector held = problem.moments->of_columns(&ColumnMoments::zero_share);
  for (double& value : held) value = 1 - value;
  held.push_back(1);
  StepPlan plan{.problem = problem,
                .metric = conditioned_metric(problem),
                .batch_size = options.batch_size,
                .momentum = 0,
                .variance_reduced = true,
                .recall = 0};
  Vector absences = stream.absences;
  absences.resize(problem.width(), 1);
  for (Index first = 0; first < problem.size(); first += problem.width()) {
    for (Index j = 0; j < problem.width(); ++j) {
      plan.metric[first + j] /= std::sqrt(rows * held[j] + 1);
      problem.penalty.l1[first + j] *= absences[j];
      problem.penalty.l2[first + j] *= absences[j];
    }
  }
  const double entries = 1 + (chunk.shape().sparse ? chunk.matrix().entries_per_row()
                                                   : simd::sum(held.data(), problem.columns()));
  double rate =
      2 * weigh_chunk(arrival) * stream.rate_factor / (arrival.curvature() * std::sqrt(entries));

  // Allowing for a batch's other rows in each implicit step would bias it, so they limit the rate.
  if (plan.batch_size > 1) {
    const Vector exposure = row_exposure(plan, chunk, options.shuffle);
    const double mean =
        simd::sum(exposure.data(), std::ssize(exposure)) / static_cast<double>(exposure.size());
    rate = std::min(rate,
                    1 / (mean * std::min(2 * arrival.curvature(), problem.loss->max_curvature())));
  }
  RowMemory memory(weighted_norms(problem, chunk, plan.metric), problem.outputs());
  const DescentOptions seeded = for_this_call(options, stream);
  run_adapting(arrival, options.schedule, iterate, [&] {
    return Sweep(plan, chunk, seeded, &memory).run_epoch(iterate, rate, arrival.driver);
  });
  for (Index first = 0; first < problem.size(); first += problem.width()) {
    for (Index column = 0, j = first; column < problem.width(); ++column, ++j) {
      const bool dropped = iterate[j] == 0 && problem.penalty.l1[j] > 0;
      theta[j] += std::min(dropped ? 1 : 3 * arrival.share() * absences[column], 1.0) *
                  (iterate[j] - theta[j]);
    }
  }
  stream.iterate = problem.to_raw(std::move(iterate));
  stream.past_hessian.clear();
  return theta;
}

Vector absorb_by_textbook_steps(const Arrival& arrival, Vector theta,
                                const DescentOptions& options) {
  Problem& problem = arrival.problem;
  Stream& stream = arrival.stream;
  const StepPlan plan{.problem = problem,
                      .metric = problem.metric,
                      .batch_size = options.batch_size,
                      .momentum = options.momentum.value_or(0),
                      .variance_reduced = false};
  const double falling = options.schedule == Schedule::invscaling ? 1 / std::sqrt(stream.calls) : 1;
  const double rate = weigh_chunk(arrival) * *options.learning_rate * stream.rate_factor * falling;
  const DescentOptions seeded = for_this_call(options, stream);
  run_adapting(arrival, options.schedule, theta, [&] {
    if (plan.batch_size < arrival.chunk().shape().rows) {
      return Sweep(plan, arrival.chunk(), seeded, nullptr).run_epoch(theta, rate, arrival.driver);
    }
    Point point = problem.evaluate(theta);
    problem.penalty.add_l2_gradient(theta, point.gradient, -1);  // StepRule applies the L2 term
    stream.last_move.resize(plan.momentum > 0 ? theta.size() : 0);
    StepRule(plan, rate).apply(theta, point.gradient, plan.momentum, stream.last_move);
    return point.loss;
  });

  // Other losses have a bounded slope, and can only hover. One chunk may hold all of y's size.
  const double limit = 1e3 * problem.moments->target.mean_square() * arrival.seen_weight() /
                       arrival.chunk().shape().weight;
  const auto runs_away = [&] {
    const double loss = problem.evaluate(theta, Want::value).loss;
    return loss > limit && loss > arrival.driver.history().loss.front();
  };
  if (!std::isfinite(simd::dot(theta, theta)) || (problem.least_squares() && runs_away())) {
    throw Divergence(static_cast<Index>(stream.calls), stable_rate(plan, arrival.curvature()));
  }
  stream.iterate.clear();
  stream.past_hessian.clear();
  return theta;
}

}  // namespace gdcore
