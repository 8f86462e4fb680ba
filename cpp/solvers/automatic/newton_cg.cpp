#include "solvers/automatic/newton_cg.hpp"

#include "linalg/conjugate_gradient.hpp"
#include "solvers/automatic/preconditioner.hpp"
#include "solvers/gap_bound.hpp"
#include "solvers/line_search.hpp"

namespace gdcore {
namespace {

// Of the objective. Rounding keeps a residual from going much lower, whatever the tolerance.
constexpr double least_residual = 1e-20;
// By this much the noise in a residual may exceed its estimate.
constexpr double noise_margin = 10;
constexpr double least_caution = 1e-6;
constexpr int max_orthant_rounds = 20;
constexpr int max_short_steps = 8;
// Toward an infimum at infinity, each step divides the residual by about e. Otherwise it soon falls
// much faster.
constexpr int steps_to_show_drift = 8;
// Of the objective. Above this, such steps may be those of a sentinel's row toward saturation.
constexpr double drift_residual = 1e-13;

// The objective's quadratic model at a point. Under L1 it holds in one orthant.
class Model {
 public:
  Model(const Problem& problem, const Point& point, Vector slope, double caution, Driver& driver)
      : problem_(problem),
        theta_(point.theta),
        slope_(std::move(slope)),
        caution_(caution),
        driver_(driver),
        free_(problem.free_coordinates()) {
    std::erase_if(free_, [&](Index j) { return penalized(j) && theta_[j] == 0 && slope_[j] == 0; });
  }

  [[nodiscard]] const Indices& free() const { return free_; }

  [[nodiscard]] Preconditioner preconditioner(const BlockChoice& choice) const {
    Vector diagonal = problem_.penalty.l2;
    for (double& value : diagonal) value *= 2;
    const double factor = 1 / problem_.data->shape().weight;
    const Table* table = problem_.data->local();
    if (table == nullptr) return {choice, at(), factor, diagonal};
    return {choice, table->curvatures(at()), factor, std::move(diagonal)};
  }

  // The step, to a residual of this square norm. Coefficients that reach zero stay there while the
  // rest is solved again (Moré and Toraldo 1991).
  Vector minimize(Preconditioner& preconditioner, BlockChoice& choice, double residual,
                  double noise) {
    Vector step(problem_.size());
    Vector descent = simd::difference(step, slope_);
    for (int round = 0; round < max_orthant_rounds && driver_.running(); ++round) {
      preconditioner.restrict_to(free_);
      const Vector direction =
          conjugate_gradient([&](const Vector& vector) { return times(vector); }, preconditioner,
                             descent, noise_margin * noise,
                             [&](const Vector& /*left*/, double size) {
                               return driver_.running() && size > residual && choice.keeps();
                             });
      if (follow(direction, step, descent) || !preconditioner.follows(choice)) break;
    }
    return step;
  }

 private:
  [[nodiscard]] bool penalized(Index j) const { return problem_.penalty.l1[j] > 0; }

  [[nodiscard]] HessianAt at() const {
    static const Vector anywhere;
    return {.loss = *problem_.loss,
            .centering = problem_.centering,
            .theta = problem_.least_squares() ? anywhere : theta_,
            .caution = caution_};
  }

  [[nodiscard]] Vector times(const Vector& vector) const {
    driver_.count_product();
    Vector product = problem_.data->hessian_times(at(), vector);
    for (double& value : product) value /= problem_.data->shape().weight;
    problem_.penalty.add_l2_gradient(vector, product);
    return product;
  }

  // Adds to the step as much of the direction as pays. Returns whether that was all of it.
  bool follow(const Vector& direction, Vector& step, Vector& descent) {
    Vector zero_at(problem_.size(), 2);
    for (const Index j : free_) {
      const double side = theta_[j] == 0 ? -slope_[j] : theta_[j];
      if (penalized(j) && direction[j] * side < 0) {
        zero_at[j] = -(theta_[j] + step[j]) / direction[j];
      }
    }
    const double safe = std::ranges::min(zero_at);
    if (safe >= 1) {
      simd::add_scaled(step, 1, direction);
      return true;
    }
    // Up to the first zero the model surely falls. A longer step may drop many columns at once.
    const double safe_gain = simd::dot(descent, direction) * safe * (1 - safe / 2);
    for (const double trial : {1.0, 0.2, 0.04, 0.0}) {
      const double length = std::max(trial, safe);
      Vector next = step;
      for (const Index j : free_) {
        next[j] = zero_at[j] <= length ? -theta_[j] : step[j] + length * direction[j];
      }
      const Vector move = simd::difference(next, step);
      const Vector product = times(move);
      if (length == safe || simd::dot(descent, move) - simd::dot(product, move) / 2 > safe_gain) {
        step = std::move(next);
        simd::add_scaled(descent, -1, product);
        std::erase_if(free_, [&](Index j) { return zero_at[j] <= length; });
        break;
      }
    }
    return false;
  }

  const Problem& problem_;
  const Vector& theta_;
  Vector slope_;
  double caution_;
  Driver& driver_;
  Indices free_;
};

}  // namespace

Solution solve_newton_cg(const Problem& problem, Vector theta, const Goal& goal, Driver& driver,
                         bool patient) {
  const Loss& loss = *problem.loss;
  const GapBound gap_bound(problem);
  BlockChoice choice(problem, problem.data->local());
  const auto evaluate = [&](Vector trial) { return problem.evaluate(std::move(trial)); };
  Point point = evaluate(std::move(theta));
  driver.end_epoch(problem, point.theta, point.loss);
  std::optional<Preconditioner> preconditioner;
  double caution = 0.01;
  double last_residual = 0;
  int linear_steps = 0;
  bool drifting = false;
  int short_steps = 0;
  while (true) {
    const double required = goal.required(point.objective);
    const Vector slope = problem.penalty.steepest_slope(point.theta, point.gradient);
    const double bound = gap_bound.at(loss, point, slope);
    if (bound <= goal.wanted(point.objective)) return {.theta = point.theta, .converged = true};

    Model model(problem, point, slope, caution, driver);
    if (!preconditioner || !problem.least_squares() || !preconditioner->follows(choice)) {
      preconditioner.emplace(model.preconditioner(choice));
    }
    preconditioner->restrict_to(model.free());
    const double residual = preconditioner->square_norm(slope);
    const double noise = preconditioner->noise(point.theta, problem.centering, 2 * point.objective);
    const double enough =
        goal.rough ? required
                   : std::max({residual_margin * required, least_residual * point.objective,
                               std::min(noise, required)});
    linear_steps =
        residual > 0.2 * last_residual && residual < 0.6 * last_residual ? linear_steps + 1 : 0;
    last_residual = residual;
    drifting =
        drifting || (linear_steps >= steps_to_show_drift && !loss.of_residual() &&
                     !problem.penalty.active() && residual < drift_residual * point.objective);
    if (residual <= enough || drifting) {
      const bool shown = goal.rough || bound <= required || !choice.misses_twins();
      return {.theta = point.theta, .converged = shown, .drifting = drifting};
    }
    if ((!patient && short_steps > max_short_steps) || !driver.running()) {
      return {.theta = point.theta, .converged = bound <= required};
    }

    // A step is worth no more digits than the model has, or than the bound lacks.
    const bool exact_model = problem.least_squares() && !problem.penalty.has_l1;
    const double forcing = exact_model ? 0 : std::sqrt(residual / point.objective);
    const double lacking = bound < point.objective ? goal.wanted(point.objective) / bound / 4 : 0;
    const Vector direction = model.minimize(
        *preconditioner, choice,
        std::max(std::min(std::max(forcing, lacking), 0.01) * residual, enough / 4), noise);
    if (!preconditioner->follows(choice)) continue;
    const double descent = simd::dot(slope, direction);
    auto step = descent < 0 ? line_search(problem, evaluate, point, direction, descent,
                                          Path::to_model_optimum, driver,
                                          std::sqrt(noise * point.objective))
                            : std::nullopt;
    // Far out along a null space, slopes are no guide.
    if (step && step->point.objective > point.objective + required) step.reset();
    if (!step && (caution == 1 || problem.least_squares())) {
      return {.theta = point.theta, .converged = bound <= required};
    }
    const bool whole = step && step->length > 0.75;
    short_steps += static_cast<int>(!whole);
    caution = whole ? std::max(caution / 5, least_caution) : std::clamp(10 * caution, 0.03, 1.0);
    if (step) point = std::move(step->point);
  }
}

}  // namespace gdcore
