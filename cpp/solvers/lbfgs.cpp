#include "solvers/lbfgs.hpp"

#include <ranges>

#include "solvers/line_search.hpp"

namespace gdcore {

Lbfgs::Lbfgs(const Problem& problem, Driver& driver)
    : problem_(problem), driver_(driver), spread_(problem.spread()), metric_(problem.size()) {
  // As much memory as costs little beside a pass.
  const double affordable = std::max(problem.pass_cost(), 1e5) / (32.0 * problem.size());
  memory_ = static_cast<Index>(std::clamp(affordable, 8.0, 60.0));

  if (!problem.penalty.active() && problem.columns() >= problem.data->shape().rows) {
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
    Secant secant{.move = simd::difference(step->point.theta, point_.theta),
                  .gradient_change = simd::difference(step->point.gradient, point_.gradient),
                  .curvature = 0};
    secant.curvature = simd::dot(secant.move, secant.gradient_change);
    if (secant.curvature > -1e-10 * step->length * slope_) secants_.push_back(std::move(secant));
    if (std::ssize(secants_) > memory_) secants_.pop_front();
    point_ = std::move(step->point);
    values_.push_back(point_.smooth);
  }
  choose_direction();
  return true;
}

double Lbfgs::gap() const {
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
    direction_ = apply_inverse_hessian(slope, metric);
    for (Index j = 0; j < problem_.size(); ++j) {
      if (penalty.l1[j] > 0 && theta[j] == 0 && direction_[j] * slope[j] <= 0) direction_[j] = 0;
    }
  } else {
    direction_ = apply_inverse_hessian(slope, metric_);
  }
  for (double& value : direction_) value = -value;
  slope_ = simd::dot(slope, direction_);

  // An L2 penalty makes the objective strongly convex, which bounds the gap. The intercept has no
  // penalty, so it gets a wide margin on its typical curvature instead.
  gap_bound_ = slope_ < 0 && !penalty.has_l2 ? std::numeric_limits<double>::infinity() : 0;
  for (Index j = 0; penalty.has_l2 && j < problem_.size(); ++j) {
    gap_bound_ +=
        slope[j] * slope[j] * (penalty.l2[j] > 0 ? 0.25 / penalty.l2[j] : 10 * metric_[j]);
  }
}

Vector Lbfgs::apply_inverse_hessian(Vector vector, const Vector& metric) const {
  std::vector<double> shares;
  for (const Secant& secant : secants_ | std::views::reverse) {
    shares.push_back(simd::dot(secant.move, vector) / secant.curvature);
    simd::add_scaled(vector, -shares.back(), secant.gradient_change);
  }
  double scale = 1;
  if (!secants_.empty()) {
    const Vector& change = secants_.back().gradient_change;
    const double size = simd::sum_over(problem_.size(), [&](Index at, auto part) {
      const simd::Vec value = simd::load(&change[at], part);
      return value * simd::load(&metric[at], part) * value;
    });
    if (size > 0) scale = secants_.back().curvature / size;
  }
  for (Index j = 0; j < problem_.size(); ++j) vector[j] *= scale * metric[j];
  for (const Secant& secant : secants_) {
    const double overlap = simd::dot(secant.gradient_change, vector) / secant.curvature;
    simd::add_scaled(vector, shares.back() - overlap, secant.move);
    shares.pop_back();
  }
  return vector;
}

}  // namespace gdcore
