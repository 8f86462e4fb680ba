#include "solvers/automatic/newton.hpp"

#include "solvers/line_search.hpp"

namespace gdcore {

Index Newton::sample_size(const Shape& shape) {
  const Index width = shape.columns + 1;
  // Beyond some width a rougher Hessian and more passes are the cheaper way.
  const Index per_column = std::clamp<Index>(8000 / width, 8, 60);
  return std::max({per_column * width, shape.rows / std::max<Index>(32, width / 2), Index{1500}});
}

double Newton::refresh_cost(const Problem& problem, double rows) {
  const Shape& shape = problem.data->shape();
  const auto size = static_cast<double>(problem.size());
  const auto pairs = static_cast<double>(problem.outputs() * (problem.outputs() + 1)) / 2;
  const double gram = std::min(rows, static_cast<double>(shape.rows)) * pairs * shape.gram_row_cost;
  return (gram + size * size * (size / 60 + 20)) / problem.pass_cost();
}

Newton::Newton(const Problem& problem, Driver& driver, double curvature)
    : problem_(problem),
      driver_(driver),
      spread_(problem.spread()),
      plan_{.metric = Vector(problem.width()), .caution = 1e-2},
      sample_rows_(static_cast<double>(sample_size(problem.data->shape()))),
      mean_scores_(problem.outputs(), curvature * static_cast<double>(problem.width())) {
  for (Index j = 0; j < problem.width(); ++j) plan_.metric[j] = spread_[j] > 0 ? 1 / spread_[j] : 0;
}

Point Newton::evaluate(const Loss& loss, Vector theta, bool with_hessian) {
  const Shape& shape = problem_.data->shape();
  const double share = sample_rows_ / static_cast<double>(shape.rows);
  const bool exact = share > 0.3;
  plan_.share = exact ? 1 : share;
  plan_.chance_per_norm = exact ? 0 : 0.05 * sample_rows_ / (shape.weight * static_cast<double>(problem_.width()));
  plan_.chance_per_score = mean_scores_;
  for (double& value : plan_.chance_per_score)
    value =
        exact ? 1 : sample_rows_ / (shape.weight * static_cast<double>(problem_.outputs()) * value);
  Evaluation evaluation = problem_.data->evaluate(loss, problem_.centering, theta, Want::gradient,
                                                  with_hessian ? &plan_ : nullptr);
  pending_ = std::move(evaluation.hessian);
  return problem_.point_from(std::move(theta), std::move(evaluation));
}

void Newton::adopt_hessian() {
  Symmetric& hessian = pending_.matrix;
  hessian.scale(1 / problem_.data->shape().weight);
  for (Index k = 0, first = 0; k < problem_.outputs(); ++k, first += problem_.width()) {
    double score = 0;
    for (Index j = 0; j < problem_.width(); ++j)
      score += hessian[first + j][first + j] * plan_.metric[j];
    mean_scores_[k] = std::max(score, mean_scores_[k] / 100);
  }
  const double floor = 1e-13 * mean_curvature();
  for (Index j = 0; j < problem_.size(); ++j)
    hessian[j][j] += 2 * problem_.penalty.l2[j] + floor * spread_[j];
  model_.emplace(problem_, std::move(hessian));
}

double Newton::mean_curvature() const {
  return simd::sum(mean_scores_.data(), problem_.outputs()) / static_cast<double>(problem_.size());
}

// The most that any one coefficient changes the predictions of the rows that have its column,
// relative to the scale on which the loss changes.
double Newton::largest_change(const Vector& direction) const {
  double largest = 0;
  for (Index j = 0; j < problem_.size(); ++j) {
    const Index column = j % problem_.width();
    const double zeros =
        column < problem_.columns() ? problem_.moments->columns[column].zero_share : 0;
    largest =
        std::max(largest, direction[j] * direction[j] * spread_[j] / std::max(1 - zeros, 1e-16));
  }
  return std::sqrt(problem_.loss->of_residual() ? largest * mean_curvature() / point_.smooth
                                                : largest);
}

// Whether a step is so short that it cannot do harm, and so needs no pass to check it.
bool Newton::is_short(const Vector& direction, double allowance) const {
  double size = 0;
  for (Index j = 0; j < problem_.size(); ++j) size += spread_[j] * direction[j] * direction[j];
  return size * mean_curvature() <= 100 * allowance;
}

bool Newton::minimize(const Loss& loss, Vector theta, const Target& target) {
  point_ = evaluate(loss, std::move(theta), true);
  driver_.end_epoch(problem_, point_.theta, point_.loss);
  adopt_hessian();
  double last_gap = std::numeric_limits<double>::infinity();
  int moving_steps = 0;
  Index age = 0;  // steps since the Hessian was estimated
  for (Index steps = 0;; ++steps) {
    theta_ = point_.theta;
    const QuadraticStep step = model_->minimize(point_.gradient, point_.theta);
    // An estimated Hessian may overstate the curvature, and so understate the gap.
    const double gap = step.decrease * (plan_.exact() && age == 0 ? 2 : 4);
    const bool enough = step.solved && gap <= target.required(point_);
    const bool slow = gap > last_gap / 10;
    // A column in a handful of rows hardly shows in the objective, but its coefficient matters.
    const double change = enough && target.final && gap > 0 ? largest_change(step.direction) : 0;
    moving_steps =
        change > 0.02 && target.required(point_) < 1e-4 * point_.smooth ? moving_steps + 1 : 0;
    drifting_ = moving_steps > 10 && !problem_.penalty.active() && !problem_.loss->of_residual();
    const bool settled =
        moving_steps == 0 && (gap <= target.wanted(point_) || (age == 0 && gap > last_gap / 2));
    if (enough && (settled || moving_steps > 10)) {
      if (is_short(step.direction, target.required(point_)))
        simd::add_scaled(theta_, 1, step.direction);
      return true;
    }
    if (steps == target.most_steps || !driver_.running()) return enough;

    const double cost = refresh_cost(problem_, sample_rows_);
    const bool far = gap > 0.05 * point_.smooth;
    // Updates get about as many passes as a new Hessian would cost.
    const bool refresh = (problem_.pass_cost() * cost < 1e5 ||
                          ((slow || far) && static_cast<double>(age + 2) > cost));
    if (refresh && slow && !far && age == 0 && last_gap > 0 && plan_.caution < 0.01) sample_rows_ *= 3;
    const auto next = line_search(
        problem_, [&](Vector trial) { return evaluate(loss, std::move(trial), refresh); }, point_,
        step.direction, step.slope, Path::to_model_optimum, driver_);
    const bool whole = next && next->length > 0.75;
    plan_.caution = whole ? plan_.caution / 5 : std::clamp(10 * plan_.caution, 0.03, 1.0);
    last_gap = whole ? gap : 0;
    if (!next &&
        (enough || !driver_.running() || (age == 0 && plan_.exact() && plan_.caution == 1)))
      return enough;
    if (!next) {
      sample_rows_ *= 3;
      point_ = evaluate(loss, std::move(point_.theta), true);
      driver_.end_epoch(problem_, point_.theta, point_.loss);
    }
    if (refresh || !next) {
      adopt_hessian();
      age = 0;
    } else {
      model_->learn(point_, next->point);
      ++age;
    }
    if (next) point_ = next->point;
  }
}

}  // namespace gdcore
