#include "solvers/automatic/newton.hpp"
#include "solvers/stream/steps.hpp"

namespace gdcore {
namespace {

// The stored expansion, times `factor`, for the columns as they are centered now.
Quadratic recall_past(const Problem& problem, const Stream& stream, const Vector& theta,
                      double factor) {
  const Index size = problem.size();
  Quadratic past{.theta = theta, .value = 0, .gradient = Vector(size), .hessian = Symmetric(size)};
  if (stream.past_hessian.empty()) return past;
  for (Index i = 0; i < size; ++i) {
    simd::add_scaled(past.hessian[i], factor, &stream.past_hessian[i * size], size);
  }
  simd::add_scaled(past.gradient, factor, stream.past_gradient);
  const Vector move = simd::difference(problem.centering.center, stream.past_center);
  for (Index first = 0; first < size; first += problem.width()) {
    const Index ones = first + problem.columns();
    Vector amounts(size);
    std::ranges::copy(move, &amounts[first]);
    past.hessian.shift_columns(amounts, ones);
    simd::add_scaled(past.gradient, -past.gradient[ones], amounts);
  }
  past.theta = problem.from_raw(stream.iterate);
  past.gradient = past.gradient_at(theta);
  past.theta = theta;
  return past;
}

void store_past(const Problem& problem, const Quadratic& past, double factor, Stream& stream) {
  const Index size = problem.size();
  stream.iterate = problem.to_raw(past.theta);
  stream.past_center = problem.centering.center;
  stream.past_gradient.assign(size, 0);
  simd::add_scaled(stream.past_gradient, factor, past.gradient);
  stream.past_hessian.assign(size * size, 0);
  for (Index i = 0; i < size; ++i) {
    simd::add_scaled(&stream.past_hessian[i * size + i], factor, past.hessian[i] + i, size - i);
  }
}

// A pull toward an earlier fit, as hard as its rows would pull if their columns were uncorrelated.
// Without one, the pull of so many `rows` toward θ, so that neither a chunk of one class nor
// rounding noise can carry the model away.
class Tether {
 public:
  Tether(const Arrival& arrival, const Vector& theta, double rows)
      : anchor_(arrival.stream.prior.empty() ? theta
                                             : arrival.problem.from_raw(arrival.stream.prior)),
        stiffness_(arrival.problem.spread()),
        pull_(theta.size()) {
    const double chunk_weight = arrival.chunk().shape().weight;
    const double prior = arrival.stream.prior_weight / chunk_weight;
    for (double& value : stiffness_) {
      value *= arrival.curvature() * (prior + rows * arrival.row_weight() / chunk_weight);
    }
    // The earlier fit was at its optimum, where its loss balances its penalty.
    const ElasticNet& penalty = arrival.problem.penalty;
    penalty.add_l2_gradient(anchor_, pull_);
    pull_ = penalty.steepest_slope(anchor_, pull_);
    for (double& value : pull_) value *= -prior;
  }

  [[nodiscard]] double cost(const Vector& theta) const {
    double total = 0;
    for (Index j = 0; j < std::ssize(theta); ++j) {
      total += stiffness_[j] * (theta[j] - anchor_[j]) * (theta[j] - anchor_[j]) / 2;
    }
    return total;
  }

  void add_to(Quadratic& quadratic, double sign) const {
    for (Index j = 0; j < std::ssize(anchor_); ++j) {
      quadratic.gradient[j] +=
          sign * (pull_[j] + stiffness_[j] * (quadratic.theta[j] - anchor_[j]));
      quadratic.hessian[j][j] += sign * stiffness_[j];
    }
  }

 private:
  Vector anchor_;
  Vector stiffness_;
  Vector pull_;
};

// A narrow kink is rounded off over a share of the residuals that falls as rows come in.
std::shared_ptr<const Loss> smooth_enough(const Arrival& arrival) {
  const Problem& problem = arrival.problem;
  const auto kink = problem.loss->kink();
  if (!kink) return problem.loss;
  const double share = std::pow(static_cast<double>(problem.size()) / arrival.stream.rows, 0.25);
  LossSpec spec = problem.loss->spec();
  spec.softness =
      3 * arrival.stream.residual_size * std::min(share, 0.5) / (kink->high - kink->low);
  return spec.softness > kink->softness ? make_loss(spec) : problem.loss;
}

// The loss of all rows. Those beyond a kink get some curvature, or later chunks could carry the
// model any distance from them.
Quadratic expand(const Problem& problem, const Vector& theta) {
  const HessianPlan plan{.chance_per_score = Vector(problem.outputs(), 1),
                         .chance_per_norm = 1,
                         .caution = problem.loss->kink() ? 0.1 : 0.002};
  Evaluation evaluation =
      problem.data->evaluate(*problem.loss, problem.centering, theta, Want::gradient, &plan);
  Symmetric hessian = std::move(evaluation.hessian.matrix);
  hessian.scale(1 / problem.data->shape().weight);
  hessian += problem.past->hessian;
  Point point = problem.point_from(theta, std::move(evaluation));
  problem.penalty.add_l2_gradient(theta, point.gradient, -1);
  return {.theta = theta,
          .value = point.loss,
          .gradient = std::move(point.gradient),
          .hessian = std::move(hessian)};
}

// Returns the loss of all rows around their optimum, and the chunk's loss at the start.
std::pair<Quadratic, double> solve_tethered(const Arrival& arrival, Problem problem, Quadratic past,
                                            double tol) {
  problem.past = &past;
  const double row_loss = (problem.loss->of_residual() ? arrival.stream.mean_loss : 1) *
                          arrival.row_weight() / arrival.chunk().shape().weight;
  const auto allowance = [&](const Point& point) { return tol * std::abs(point.objective); };
  Vector theta = past.theta;
  double loss_before = 0;
  // A loss with a bounded slope cannot pull hard, however far off an extreme row is. So a tether
  // that costs more than a few rows do is let out.
  for (int round = 0; round < 5; ++round) {
    const Tether tether(arrival, past.theta, std::pow(1e-3, round));
    tether.add_to(past, 1);
    Trail trail{.fits = 1};
    Driver inner({.max_epochs = 100}, &trail);
    Newton newton(problem, inner, arrival.curvature(), 0.01);
    newton.minimize(*problem.loss, std::move(theta),
                    {.wanted = allowance, .required = allowance, .most_steps = 30, .final = false});
    theta = newton.theta();
    if (round == 0) loss_before = inner.history().loss.front();
    // After a short way, Newton's own Hessian still holds.
    if (round == 0 && trail.expansion && tether.cost(theta) < 0.02 * row_loss) {
      Quadratic& all = trail.expansion->loss;
      tether.add_to(all, -1);
      all.gradient = all.gradient_at(theta);
      all.theta = std::move(theta);
      return {std::move(all), loss_before};
    }
    tether.add_to(past, -1);
    if (!arrival.stream.prior.empty() || tether.cost(theta) <= 3 * row_loss) break;
  }
  return {expand(problem, theta), loss_before};
}

}  // namespace

Vector absorb_by_newton(const Arrival& arrival, const Vector& theta, double tol) {
  Stream& stream = arrival.stream;
  const double chunk_weight = arrival.chunk().shape().weight;
  // Early rows were expanded around poor models, so a row counts in proportion to how late it came.
  // That would be a bias if the rows were in order.
  const double kept = stream.ordered ? 1 : 1 - arrival.share();
  Problem problem = arrival.problem;
  Quadratic past = recall_past(problem, stream, theta, kept / chunk_weight);
  stream.past_weight = kept * stream.past_weight + chunk_weight;
  // The objective is that of all rows over the chunk's weight.
  const double scale = (stream.past_weight + stream.prior_weight) / chunk_weight;
  past.value = (scale - 1) * stream.mean_loss;
  for (double& value : problem.penalty.l1) value *= scale;
  for (double& value : problem.penalty.l2) value *= scale;
  problem.loss = smooth_enough(arrival);

  const auto [all, loss_before] = solve_tethered(arrival, problem, std::move(past), tol);
  // The first few rows fit exactly, so at a kink they would pin the model down far too hard.
  if (!problem.loss->kink() || stream.rows > static_cast<double>(problem.size())) {
    store_past(problem, all, chunk_weight, stream);
  }
  if (!problem.loss->kink()) {
    stream.mean_loss += (all.value - stream.mean_loss) * chunk_weight / stream.past_weight;
  }
  arrival.driver.end_epoch(arrival.problem, all.theta, loss_before);
  return all.theta;
}

}  // namespace gdcore
