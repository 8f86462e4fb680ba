// Log-loss for two classes: log(1 + exp(prediction)) − target·prediction, with a target of 0 or 1.
#pragma once

#include "simd/vec.hpp"

namespace gdcore {

// The greatest p·(1 − p) between two probabilities.
template <class V>
V greatest_variance(V a, V b) {
  const V nearest_half = simd::clip(V(0.5), simd::min(a, b), simd::max(a, b));
  return nearest_half * (V(1.0) - nearest_half);
}

// Saturated rows have no curvature, so a Newton step may throw them across the boundary. This much
// is added to every row's: Levenberg's damping, on the predictions. It vanishes unless steps fail.
template <class V>
V damping_for(V caution) {
  const V fourth = caution * caution * caution * caution;
  return V(0.01) * fourth * fourth;
}

struct Logistic {
  static constexpr bool of_residual = false;

  template <class V>
  [[nodiscard]] V value(V prediction, V target) const {
    return simd::max(prediction * sign(target), V(0.0)) +
           simd::log1p(simd::exp(-simd::abs(prediction)));
  }
  template <class V>
  [[nodiscard]] V derivative(V prediction, V target) const {
    return sign(target) * miss(prediction, target);
  }
  template <class V>
  [[nodiscard]] V curvature(V prediction, V target, V caution) const {
    const V tempered = miss(prediction, target) * (V(1.0) - caution * V(0.25));
    return tempered * (V(1.0) - tempered) + damping_for(caution);
  }
  // The answer lies between the two derivatives, so the curvature there bounds the step.
  template <class V>
  [[nodiscard]] V relaxed(V prediction, V target, V leverage, V remembered) const {
    const V now = miss(prediction, target);
    const V resistance = V(1.0) + leverage * greatest_variance(now, simd::abs(remembered));
    return remembered + (sign(target) * now - remembered) / resistance;
  }
  [[nodiscard]] static double max_curvature() { return 0.25; }
  [[nodiscard]] static double typical_curvature(double mean_loss) { return 0.3 * mean_loss; }
  [[nodiscard]] static double best_constant(double mean_derivative) {
    return std::log(std::max(0.5 - mean_derivative, 1e-16) /
                    std::max(0.5 + mean_derivative, 1e-16));
  }

 private:
  template <class V>
  static V sign(V target) {
    return V(1.0) - V(2.0) * target;
  }
  // The probability given to the wrong class, exact even when it is tiny.
  template <class V>
  static V miss(V prediction, V target) {
    const V odds = simd::exp(-simd::abs(prediction));
    return simd::select(prediction * sign(target) > V(0.0), V(1.0), odds) / (V(1.0) + odds);
  }
};

}  // namespace gdcore
