// Continuation for kinked losses: curvature says little while few residuals lie in the quadratic
// zone, so the zone starts as wide as the residuals and narrows in stages.
#pragma once

#include "solvers/problem.hpp"

namespace gdcore {

class Smoothing {
 public:
  // `mean_loss` is that of the starting point.
  Smoothing(std::shared_ptr<const Loss> loss, double mean_loss)
      : original_(std::move(loss)), current_(original_) {
    if (original_->kink()) set_softness(1 / original_->typical_curvature(mean_loss));
  }

  [[nodiscard]] double softness() const { return current_->kink()->softness; }
  [[nodiscard]] const Loss& loss() const { return *current_; }
  [[nodiscard]] bool active() const { return current_ != original_; }

  void narrow(double mean_loss, double factor) {
    set_softness(std::min(current_->kink()->softness, 1 / original_->typical_curvature(mean_loss)) /
                 factor);
  }

  void set_softness(double softness) {
    LossSpec spec = original_->spec();
    spec.softness = softness;
    current_ = softness > 2 * original_->kink()->softness ? make_loss(spec) : original_;
  }

 private:
  std::shared_ptr<const Loss> original_;
  std::shared_ptr<const Loss> current_;
};

}  // namespace gdcore
