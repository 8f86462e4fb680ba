// Huber, quantile and absolute error, and the smoothed stand-ins that Newton-like solvers minimize.
#pragma once

#include "loss/kink.hpp"

namespace gdcore {

struct Kinked {
  Kink kink;

  static Kinked huber(double delta) { return {{.low = -delta, .high = delta, .softness = 1}}; }
  static Kinked quantile(double level, double factor = 1) {
    return {{.low = -factor * level, .high = factor * (1 - level), .softness = 0}};
  }
  static Kinked absolute() { return quantile(0.5, 2); }

  template <class V>
  [[nodiscard]] V value(V prediction, V target) const {
    return kink.value(prediction - target, derivative(prediction, target));
  }
  template <class V>
  [[nodiscard]] V derivative(V prediction, V target) const {
    return kink.slope(prediction - target);
  }
  template <class V>
  [[nodiscard]] V curvature(V prediction, V target, V caution) const {
    const V residual = prediction - target;
    const V slope = kink.slope(residual);
    return simd::select(slope > V(kink.low) && slope < V(kink.high), V(max_curvature()),
                        caution * slope / residual);
  }
  template <class V>
  [[nodiscard]] V relaxed(V prediction, V target, V leverage, V remembered) const {
    return kink.relaxed(prediction - target, leverage, remembered);
  }
  [[nodiscard]] double max_curvature() const { return 1 / kink.softness; }
  // The jump in slope times the density of residuals at zero, were they Laplace distributed.
  [[nodiscard]] double typical_curvature(double mean_loss) const {
    return -kink.low * kink.high / mean_loss;
  }
};

// Moved so that its quadratic zone is centered on the corner, which keeps its optimum close.
struct Smoothed : Kinked {
  Kinked original;
  double offset = (kink.low + kink.high) / 2 * kink.softness;

  template <class V>
  [[nodiscard]] V value(V prediction, V target) const {
    return Kinked::value(prediction + V(offset), target);
  }
  template <class V>
  [[nodiscard]] V derivative(V prediction, V target) const {
    return Kinked::derivative(prediction + V(offset), target);
  }
  template <class V>
  [[nodiscard]] V curvature(V prediction, V target, V caution) const {
    return Kinked::curvature(prediction + V(offset), target, caution);
  }

  // The dual value of the original loss at this loss's derivative.
  template <class V>
  [[nodiscard]] V lower_bound(V prediction, V target) const {
    return original.kink.value(prediction - target, derivative(prediction, target));
  }
};

}  // namespace gdcore
