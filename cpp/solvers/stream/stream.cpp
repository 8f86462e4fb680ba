#include "solvers/automatic/automatic.hpp"
#include "solvers/automatic/least_squares.hpp"
#include "solvers/automatic/normal_equations.hpp"
#include "solvers/huber_delta.hpp"
#include "solvers/stream/steps.hpp"

namespace gdcore {
namespace {

constexpr Index most_extended_columns = 64;

void require_consistent(const Problem& problem, const FitOptions& options, const Stream& stream) {
  const auto fits = [](const Vector& values, Index size) {
    return values.empty() || std::ssize(values) == size;
  };
  const Index size = problem.size();
  const bool whole_past =
      stream.past_hessian.empty() ||
      (std::ssize(stream.past_hessian) == size * size && std::ssize(stream.past_gradient) == size &&
       std::ssize(stream.past_center) == problem.columns() && !stream.iterate.empty());
  if (!whole_past || !fits(options.start, size) || !fits(stream.prior, size) ||
      !fits(stream.iterate, size) || !fits(stream.last_move, size) ||
      !fits(stream.absences, problem.columns())) {
    throw InconsistentStream();
  }
}

// A first model for a regression, which also tells the size of its residuals.
Vector first_guess(const Problem& problem, const FitOptions& options) {
  if (!problem.loss->of_residual() || (options.descent && options.descent->learning_rate)) {
    return Vector(problem.size());
  }
  const bool tall =
      problem.data->shape().rows > 4 * problem.size() && problem.size() <= most_newton_coordinates;
  if (options.descent || !tall || !problem.loss->kink()) return Baseline(problem).theta;
  // A slight penalty, or columns that all but cancel in this chunk would get huge coefficients.
  ModelSpec spec = problem.spec;
  if (!problem.penalty.active() && !problem.moments->target.constant()) {
    spec.scale = Scale::standard;
    spec.l2 = 1e-6 / (problem.loss->sharp() ? std::sqrt(problem.moments->target.variance) : 1);
  }
  Problem alone = Problem::conditioned(*problem.data, spec, problem.moments);
  Driver driver = unsupervised();
  return solve_automatic(alone, {}, 1e-4, driver);
}

// Judged before the model has seen these rows, so that it cannot be flattered.
void follow_residuals(const Arrival& arrival, const Vector& theta) {
  Problem& problem = arrival.problem;
  Stream& stream = arrival.stream;
  const ColumnMoments& target = problem.moments->target;
  double floor = 1e-6 * std::sqrt(target.constant() ? std::max(target.mean_square(), 1e-200)
                                                    : target.variance);
  if (problem.loss->sharp()) {  // most residuals may be zero, which says nothing of the others
    Vector sizes = arrival.chunk().residuals(problem.centering, theta, Residual::absolute_value);
    const auto rows = static_cast<double>(sizes.size());
    std::erase_if(sizes, [&](double size) { return size <= floor; });
    if (!sizes.empty()) {
      const auto middle = sizes.begin() + std::ssize(sizes) / 2;
      std::ranges::nth_element(sizes, middle);
      floor = std::max(floor, *middle * static_cast<double>(sizes.size()) / rows / 8);
    }
  }
  const double before = stream.residual_size;
  const double median = std::max(
      arrival.chunk().residual_quantile(problem.centering, theta, Residual::absolute_value, 0.5),
      floor);
  const double share = std::min(arrival.chunk().shape().weight / arrival.seen_weight(), 1.0);
  if (before == 0) {
    stream.residual_size = median;
  } else if (stream.ordered) {  // late rows are no more typical than early ones
    stream.residual_size *= std::pow(median / before, share);
  } else {
    stream.residual_size += std::min(3 * share, 1.0) * (median - before);
  }
  // Rows that fitted all but exactly have left a curvature that no later row could overcome.
  if (stream.residual_size > 30 * before) stream.past_hessian.clear();
  if (problem.spec.automatic_delta) problem.set_delta(DeltaRule::for_median(stream.residual_size));
  problem.spec.automatic_delta = false;
  stream.mean_loss = stream.residual_size *
                     (std::abs(problem.loss->scalar()->derivative(stream.residual_size, 0)) +
                      std::abs(problem.loss->scalar()->derivative(-stream.residual_size, 0))) /
                     2;
}

// A column that has been constant in the stream says nothing against an earlier fit.
void restore_constant_columns(const Problem& problem, const Vector& before, Vector& raw) {
  for (Index first = 0; first < std::ssize(before) && !raw.empty(); first += problem.width()) {
    for (Index column = 0, j = first; column < problem.columns(); ++column, ++j) {
      if (problem.metric[j] > 0) continue;
      raw[j] = before[j];
      raw[first + problem.columns()] -= before[j] * problem.centering.center[column];
    }
  }
}

}  // namespace

Moments moments_for_stream(const Table& chunk, bool with_products) {
  Moments moments = compute_moments(chunk, with_products);
  const Shape& shape = chunk.shape();
  if (!with_products || shape.columns > most_extended_columns) return moments;
  const auto ill_conditioned = [&] {
    const Problem alone =
        Problem::conditioned(chunk, {.loss = {"mse"}}, std::make_shared<Moments>(moments));
    return factor_normal_equations(alone, 1e7).index() != 0;
  };
  if (shape.rows <= 2 * shape.columns + 2 || ill_conditioned()) {
    moments.exact_products = chunk.exact_cross_products(Vector(shape.columns + 2));
  }
  return moments;
}

FitResult advance(const Table& chunk, const FitOptions& options, Stream& stream) {
  if (std::ssize(options.moments->columns) != chunk.shape().columns) throw InconsistentStream();
  const bool textbook = options.descent && options.descent->learning_rate;
  Problem problem =
      (textbook ? Problem::textbook : Problem::conditioned)(chunk, options.model, options.moments);
  problem.moments = options.moments;
  require_consistent(problem, options, stream);
  ++stream.calls;
  stream.rows += static_cast<double>(chunk.shape().rows);
  Driver driver(options.supervision);
  if (has_products(problem)) {
    const Solution solution = solve_least_squares(problem, Vector(problem.size()), driver);
    driver.finish(solution.converged ? Outcome::converged : Outcome::stalled);
    return result_of(problem, solution.theta, driver);
  }

  Vector theta =
      options.start.empty() ? first_guess(problem, options) : problem.from_raw(options.start);
  const Arrival arrival{.problem = problem, .stream = stream, .driver = driver};
  if (problem.loss->kink()) follow_residuals(arrival, theta);
  if (textbook) {
    theta = absorb_by_textbook_steps(arrival, std::move(theta), *options.descent);
  } else if (!options.descent && stream.absences.empty() &&
             problem.size() <= most_newton_coordinates) {
    theta = absorb_by_newton(arrival, theta, *options.tol);
  } else {
    theta = absorb_by_implicit_steps(arrival, std::move(theta),
                                     options.descent.value_or(DescentOptions{}));
  }
  FitResult result = result_of(problem, theta, driver);
  restore_constant_columns(problem, options.start, result.raw);
  restore_constant_columns(problem, options.start, stream.iterate);
  stream.absences.clear();
  return result;
}

}  // namespace gdcore
