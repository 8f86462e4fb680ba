#include "solvers/lbfgs.hpp"

#include "solvers/line_search.hpp"

namespace gdcore {

namespace {

// As much as costs little beside a pass.
Index memory_for(const Problem& problem) {
  const double affordable = std::max(problem.pass_cost(), 1e5) / (32.0 * problem.size());
  return static_cast<Index>(std::clamp(affordable, 8.0, 60.0));
}

}  // namespace

Lbfgs::Lbfgs(const Problem& problem, Driver& driver)
    : problem_(problem),
      driver_(driver),
      bound_(problem),
      spread_(problem.spread()),
      metric_(problem.size()),
      secants_(memory_for(problem)) {
  // With more columns than rows, steps in the user's scale stay in the span of the rows, where the
  // optimum is. Sparse columns differ too much in size for that to pay under a penalty.
  const Shape& shape = problem.data->shape();
  if (shape.columns >= shape.rows && !problem.penalty.has_l1 &&
      !(shape.sparse && problem.penalty.has_l2)) {
    spread_ = problem.least_norm_metric();
    for (double& value : spread_) value = value > 0 ? 1 / value : 0;
  }
}

void Lbfgs::start(const Loss& loss, Vector theta) {
  loss_ = &loss;
  point_ = problem_.evaluate(loss, std::move(theta), Want::gradient);
  driver_.end_epoch(problem_, point_.theta, point_.loss);
  const double curvature = loss.typical_curvature(point_.loss);
  for (Index j = 0; j < problem_.size(); ++j) {
    metric_[j] = spread_[j] > 0 ? 1 / (curvature * spread_[j] + 2 * problem_.penalty.l2[j]) : 0;
  }
  values_.assign(1, point_.smooth);
  choose_direction();
}

bool Lbfgs::step() {
  const auto evaluate = [&](Vector theta) {
    return problem_.evaluate(*loss_, std::move(theta), Want::gradient);
  };
  auto step = slope_ < 0 ? line_search(problem_, evaluate, point_, direction_, slope_,
                                       Path::within_orthant, driver_)
                         : std::nullopt;
  if (!step) {
    if (secants_.empty()) return false;
    secants_.clear();
  } else {
    Secants::Secant secant = Secants::between(point_, step->point);
    if (secant.curvature > -1e-10 * step->length * slope_) secants_.add(std::move(secant));
    point_ = std::move(step->point);
    values_.push_back(point_.smooth);
  }
  choose_direction();
  return true;
}

Vector Lbfgs::cautious_step() const {
  const Vector spread = problem_.spread();
  const double bound = loss_->max_curvature() * static_cast<double>(problem_.width());
  Vector theta = point_.theta;
  for (const Index j : problem_.free_coordinates()) {
    const double rate = 1 / (bound * spread[j] + 2 * problem_.penalty.l2[j]);
    theta[j] = soft_threshold(theta[j] - rate * point_.gradient[j], rate * problem_.penalty.l1[j]);
  }
  return theta;
}

double Lbfgs::likely_gap() const {
  // Converging linearly, the last fifth of the steps gained more than is left to gain.
  const Index window = std::max<Index>(3, std::ssize(values_) / 5);
  if (std::ssize(values_) <= window) return gap_bound_;
  const double recent_gain = values_[values_.size() - 1 - window] - point_.smooth;
  return std::min(gap_bound_, std::max(recent_gain, 0.0) - slope_);
}

void Lbfgs::choose_direction() {
  const ElasticNet& penalty = problem_.penalty;
  const Vector& theta = point_.theta;
  const Vector slope = penalty.steepest_slope(theta, point_.gradient);
  if (penalty.has_l1) {
    Vector metric = metric_;
    for (Index j = 0; j < problem_.size(); ++j) {
      if (penalty.l1[j] > 0 && theta[j] == 0 && slope[j] == 0) metric[j] = 0;
    }
    direction_ = direction_for(slope, metric);
    for (Index j = 0; j < problem_.size(); ++j) {
      if (penalty.l1[j] > 0 && theta[j] == 0 && direction_[j] * slope[j] >= 0) direction_[j] = 0;
    }
  } else {
    direction_ = direction_for(slope, metric_);
  }
  slope_ = simd::dot(slope, direction_);
  gap_bound_ = bound_.at(*loss_, point_, slope);
}

Vector Lbfgs::direction_for(Vector slope, const Vector& metric) const {
  double scale = 1;
  if (!secants_.empty()) {
    const Vector& change = secants_.latest().gradient_change;
    const double size = simd::sum_over(problem_.size(), [&](Index at, auto part) {
      const simd::Vec value = simd::load(&change[at], part);
      return value * simd::load(&metric[at], part) * value;
    });
    if (size > 0) scale = secants_.latest().curvature / size;
  }
  return secants_.direction(std::move(slope), [&](Vector vector) {
    for (Index j = 0; j < problem_.size(); ++j) vector[j] *= scale * metric[j];
    return vector;
  });
}

}  // namespace gdcore
