#include "solvers/automatic/newton.hpp"

#include "solvers/line_search.hpp"

namespace gdcore {
namespace {

// The Newton decrement bounds the gap only while the rows keep their curvature (Bach 2010), which a
// row with a sentinel value loses within a tiny step. So by Newton::reach, the last step must be
// this short, and the Hessian from this near.
constexpr double max_step_reach = 0.5;
constexpr double max_hessian_reach = 2;

// Counts the steps that have not got much shorter, although the objective has settled.
class Drift {
 public:
  void observe(bool moving, double reach, double gap) {
    if (steps_ == 0 || reach < reach_ / 10) {
      steps_ = 0;
      reach_ = reach;
      gap_ = gap;
    }
    steps_ = moving ? steps_ + 1 : 0;
  }
  [[nodiscard]] bool persists() const { return steps_ > 10; }
  // As it does on the way to an infimum at infinity.
  [[nodiscard]] bool gap_vanishes(double gap) const { return gap < gap_ / 100; }

 private:
  int steps_ = 0;
  double reach_ = 0;
  double gap_ = 0;
};

}  // namespace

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

Newton::Newton(const Problem& problem, Driver& driver, double curvature, double caution)
    : problem_(problem),
      driver_(driver),
      spread_(problem.spread()),
      plan_{.metric = Vector(problem.width()), .caution = caution},
      sample_rows_(static_cast<double>(sample_size(problem.data->shape()))),
      mean_scores_(problem.outputs(), curvature * static_cast<double>(problem.width())) {
  for (Index j = 0; j < problem.width(); ++j) plan_.metric[j] = spread_[j] > 0 ? 1 / spread_[j] : 0;
}

Point Newton::evaluate(const Loss& loss, Vector theta, bool with_hessian) {
  const Shape& shape = problem_.data->shape();
  const double share = sample_rows_ / static_cast<double>(shape.rows);
  const bool exact = share > 0.3;
  plan_.share = exact ? 1 : share;
  plan_.chance_per_norm =
      exact ? 0 : 0.05 * sample_rows_ / (shape.weight * static_cast<double>(problem_.width()));
  plan_.chance_per_score = mean_scores_;
  for (double& value : plan_.chance_per_score) {
    value =
        exact ? 1 : sample_rows_ / (shape.weight * static_cast<double>(problem_.outputs()) * value);
  }
  Evaluation evaluation = problem_.data->evaluate(loss, problem_.centering, theta, Want::gradient,
                                                  with_hessian ? &plan_ : nullptr);
  pending_ = std::move(evaluation.hessian);
  pending_.matrix.scale(1 / shape.weight);
  if (with_hessian) hessian_caution_ = plan_.caution;
  return problem_.point_from(std::move(theta), std::move(evaluation));
}

void Newton::adopt_hessian(const Vector& theta) {
  hessian_theta_ = theta;
  Symmetric& hessian = pending_.matrix;
  for (Index k = 0, first = 0; k < problem_.outputs(); ++k, first += problem_.width()) {
    double score = 0;
    for (Index j = 0; j < problem_.width(); ++j) {
      score += hessian[first + j][first + j] * plan_.metric[j];
    }
    mean_scores_[k] = std::max(score, mean_scores_[k] / 100);
  }
  if (problem_.past != nullptr) hessian += problem_.past->hessian;
  if (driver_.trail() != nullptr) adopted_ = hessian;
  const double floor = 1e-13 * mean_curvature();
  for (Index j = 0; j < problem_.size(); ++j) {
    hessian[j][j] += 2 * problem_.penalty.l2[j] + floor * spread_[j];
  }
  hessian_epoch_ = driver_.epochs();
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
  return std::sqrt(largest) / loss_scale();
}

// The change in a prediction over which the curvature changes.
double Newton::loss_scale() const {
  return problem_.loss->of_residual() ? std::sqrt(point_.smooth / mean_curvature()) : 1;
}

// How far a move may change a row's prediction, on that scale: with its largest term, and each
// other as often as its column is there. Terms that cancel count in full, so this is also large
// along a direction too flat for the Hessian to see.
double Newton::reach(Vector move) const {
  problem_.remove_common_part(move, 0);
  double most = 0;
  for (Index first = 0; first < problem_.size(); first += problem_.width()) {
    double largest = 0;
    double others = std::abs(move[first + problem_.columns()]);
    for (Index j = 0; j < problem_.columns(); ++j) {
      const ColumnMoments& column = problem_.moments->columns[j];
      const double center = problem_.centering.center[j];
      const double term =
          std::abs(move[first + j]) * std::max(column.high - center, center - column.low);
      largest = std::max(largest, term * column.zero_share);
      others += term * (1 - column.zero_share);
    }
    most = std::max(most, largest + others);
  }
  return most / loss_scale();
}

bool Newton::hessian_is_stale(const Vector& theta) const {
  return !problem_.least_squares() &&
         reach(simd::difference(theta, hessian_theta_)) > max_hessian_reach;
}

std::vector<Vector> Newton::neighbours(double distance) const {
  const double length =
      distance * std::sqrt(mean_curvature() / static_cast<double>(problem_.size()));
  std::vector<Vector> thetas;
  for (const Vector& direction : model_->uncertain_directions(2)) {
    for (const double sign : {-1, 1}) {
      simd::add_scaled(thetas.emplace_back(point_.theta), sign * length, direction);
    }
  }
  return thetas;
}

// Whether a step is so short that it cannot do harm, and so needs no pass to check it.
bool Newton::is_short(const Vector& direction, double allowance) const {
  double size = 0;
  for (Index j = 0; j < problem_.size(); ++j) size += spread_[j] * direction[j] * direction[j];
  return size * mean_curvature() <= 100 * allowance;
}

// Rows are drawn by the size of their columns, so a rare combination of common columns, such as the
// level that a one-hot encoding leaves out, can be missed. Only many more rows will show it.
void Newton::distrust_sample() {
  const auto rows = static_cast<double>(problem_.data->shape().rows);
  sample_rows_ = refresh_cost(problem_, rows) < 12 ? rows : 6 * sample_rows_;
}

void Newton::restart(const Loss& loss, Vector theta) {
  point_ = evaluate(loss, std::move(theta), true);
  driver_.end_epoch(problem_, point_.theta, point_.loss);
  adopt_hessian(point_.theta);
}

// Updates get about as many passes as a new Hessian would cost.
bool Newton::refresh_pays(bool going_badly) const {
  const double cost = refresh_cost(problem_, sample_rows_);
  const auto passes = static_cast<double>(driver_.epochs() - hessian_epoch_);
  return problem_.pass_cost() * cost < 1e5 || (going_badly && passes + 2 > cost);
}

bool Newton::advance(const Loss& loss, const QuadraticStep& step, double gap, bool enough,
                     bool checked) {
  const bool fresh = hessian_epoch_ == driver_.epochs();
  const bool far = gap > 0.05 * point_.smooth;
  const bool slow = gap > last_gap_ / 10;
  bool refresh = refresh_pays(slow || far);
  // If the evidence will need a new Hessian, take it as soon as it will last.
  if (checked && !refresh) {
    Vector next = point_.theta;
    simd::add_scaled(next, 1, step.direction);
    const double shrinking = std::sqrt(std::clamp(gap / last_gap_, 0.02, 1.0));
    refresh = shrinking * reach(step.direction) < max_hessian_reach / 2 && hessian_is_stale(next);
  }
  // Near the optimum, a fresh Hessian that does not work has too few rows.
  const bool noisy = !far && last_gap_ > 0 && plan_.caution < 0.01;
  if (refresh && fresh && slow && noisy) sample_rows_ *= 3;
  const bool was_exact = plan_.exact();
  auto next = line_search(
      problem_, [&](Vector trial) { return evaluate(loss, std::move(trial), refresh); }, point_,
      step.direction, step.slope, Path::to_model_optimum, driver_);
  const double length = next ? next->length : 0;
  const bool hopeless = fresh && was_exact && plan_.caution == 1;
  plan_.caution = length > 0.75 ? plan_.caution / 5 : std::clamp(10 * plan_.caution, 0.03, 1.0);
  last_gap_ = length > 0.75 ? gap : 0;
  backtracked_ =
      backtracked_ || (last_gap_ == 0 && (loss.kink() ? next.has_value() : !loss.of_residual()));
  if (!next && (enough || hopeless || !driver_.running())) return false;

  if (length < 0.03 && driver_.running()) {
    if (fresh && !was_exact) distrust_sample();
    restart(loss, next ? std::move(next->point.theta) : std::move(point_.theta));
    return true;
  }
  if (refresh && next->evaluated_last) {
    adopt_hessian(next->point.theta);
  } else {
    model_->learn(point_, next->point);
  }
  point_ = std::move(next->point);
  return true;
}

bool Newton::on_trail(const Loss& loss) const {
  return driver_.trail() != nullptr && &loss == problem_.loss.get() &&
         !problem_.spec.automatic_delta;
}

void Newton::resume(Expansion expansion) {
  Quadratic& loss = expansion.loss;
  pending_.matrix = std::move(loss.hessian);
  problem_.penalty.add_l2_gradient(loss.theta, loss.gradient);
  const double objective = loss.value + problem_.penalty.value(loss.theta);
  point_ = {.theta = std::move(loss.theta),
            .gradient = std::move(loss.gradient),
            .loss = loss.value,
            .objective = objective,
            .smooth = objective,
            .slack = 0};
  driver_.end_epoch(problem_, point_.theta, point_.loss);
  adopt_hessian(expansion.hessian_theta);
  hessian_epoch_ -= std::max<Index>(expansion.hessian_age, 1);
  hessian_caution_ = expansion.caution;
  last_gap_ = 0;  // so that the first pass brings a new Hessian, if that is affordable
}

void Newton::leave_expansion() {
  Vector gradient = point_.gradient;
  problem_.penalty.add_l2_gradient(point_.theta, gradient, -1);
  driver_.trail()->expansion = {.loss = {.theta = point_.theta,
                                         .value = point_.loss,
                                         .gradient = std::move(gradient),
                                         .hessian = std::move(adopted_)},
                                .hessian_age = driver_.epochs() - hessian_epoch_,
                                .hessian_theta = hessian_theta_,
                                .caution = hessian_caution_};
}

bool Newton::minimize(const Loss& loss, Vector theta, const Target& target) {
  if (auto expansion =
          on_trail(loss) ? std::exchange(driver_.trail()->expansion, {}) : std::nullopt) {
    resume(std::move(*expansion));
  } else {
    restart(loss, std::move(theta));
    last_gap_ = std::numeric_limits<double>::infinity();
  }
  const bool reached = iterate(loss, target);
  if (on_trail(loss)) leave_expansion();
  return reached;
}

bool Newton::iterate(const Loss& loss, const Target& target) {
  Drift drift;
  for (Index steps = 0;; ++steps) {
    theta_ = point_.theta;
    const bool fresh = hessian_epoch_ == driver_.epochs();
    const QuadraticStep step = model_->minimize(point_.gradient, point_.theta);
    if (!plan_.exact() && step.decrease > 10 * point_.smooth && driver_.running()) {
      distrust_sample();
      restart(loss, theta_);
      continue;
    }
    // An estimated or cautious Hessian may overstate the curvature, and so understate the gap.
    const double gap = step.decrease * (plan_.exact() && fresh ? 2 : 4) *
                       (target.final && loss.kink() ? 1 + 30 * hessian_caution_ : 1);
    const bool enough = step.solved && gap <= target.required(point_);
    // Recompute the Hessian after a backtracked step: it may overstate the curvature.
    if (enough && backtracked_ && target.final && driver_.running() &&
        (!fresh || hessian_caution_ > 1e-3)) {
      plan_.caution = std::min(plan_.caution, 1e-3);
      backtracked_ = false;
      restart(loss, theta_);
      continue;
    }
    // An objective within the tolerance of zero is its own evidence.
    const bool checked = target.evidence && target.final && point_.smooth > target.required(point_);
    const double step_reach = enough && checked ? reach(step.direction) : 0;
    const bool local = step_reach <= max_step_reach;
    const bool stale = enough && checked && hessian_is_stale(point_.theta);
    if (stale && local && driver_.running()) {
      restart(loss, theta_);
      continue;
    }
    const bool shown = enough && local && !stale;
    // A column in a handful of rows hardly shows in the objective, but its coefficient matters.
    const bool precise = enough && gap > 0 && target.final && point_.slack == 0 &&
                         target.required(point_) < 1e-4 * point_.smooth;
    const bool moving = !local || (precise && largest_change(step.direction) > 0.02);
    drift.observe(moving, step_reach, gap);
    drifting_ = drift.persists() && drift.gap_vanishes(gap) && !problem_.penalty.active() &&
                !loss.of_residual();
    const bool settled =
        gap <= target.wanted(point_) || (fresh && last_gap_ > 0 && gap > last_gap_ / 2);
    if (enough && (moving ? drift.persists() : settled)) {
      if (shown && is_short(step.direction, target.required(point_))) {
        simd::add_scaled(theta_, 1, step.direction);
      }
      return shown || drifting_;
    }
    if (steps >= target.most_steps || !driver_.running() ||
        !advance(loss, step, gap, enough, checked)) {
      return shown;
    }
  }
}

}  // namespace gdcore
