// Squared error: r², with r = prediction − target.
#pragma once

namespace gdcore {

struct Squared {
  template <class V>
  [[nodiscard]] V value(V prediction, V target) const {
    return (prediction - target) * (prediction - target);
  }
  template <class V>
  [[nodiscard]] V derivative(V prediction, V target) const {
    return V(2.0) * (prediction - target);
  }
  template <class V>
  [[nodiscard]] V curvature(V /*prediction*/, V /*target*/, V /*caution*/) const {
    return V(2.0);
  }
  [[nodiscard]] static double max_curvature() { return 2; }
};

struct SquaredPrediction : Squared {
  template <class V>
  [[nodiscard]] V value(V prediction, V /*target*/) const {
    return prediction * prediction;
  }
  template <class V>
  [[nodiscard]] V derivative(V prediction, V /*target*/) const {
    return V(2.0) * prediction;
  }
};

}  // namespace gdcore
