// delta="auto": the fixed point of δ = 1.345 · median|r| / 0.6745.
#pragma once

#include "solvers/problem.hpp"

namespace gdcore {

class DeltaRule {
 public:
  explicit DeltaRule(const Problem& problem) {
    const Dataset& data = *problem.data;
    Centering around = Centering::none(0);
    around.target = problem.moments
                        ? problem.moments->target.mean
                        : -data.evaluate_constant(*make_loss({"mse"}), around, {0.0}).gradient[0] /
                              (2 * data.shape().weight);
    const double deviation =
        data.evaluate_constant(*make_loss({"mae"}), around, {0.0}).sums.loss / data.shape().weight;
    constant_target_ = deviation <= rounding_share * std::abs(around.target);
    floor_ = 1e-6 * deviation;
  }

  static double for_median(double median) { return 1.345 * median / 0.6745; }

  [[nodiscard]] double floor() const { return constant_target_ ? 1 : floor_; }

  // The δ that the residuals of θ call for.
  [[nodiscard]] double operator()(const Problem& problem, const Vector& theta) const {
    if (constant_target_) return 1;
    const double median =
        problem.data->residual_quantile(problem.centering, theta, Residual::absolute_value, 0.5);
    return std::max(floor_, for_median(median));
  }

 private:
  double floor_;
  bool constant_target_;
};

}  // namespace gdcore
