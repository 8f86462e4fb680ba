// The family of Huber and quantile losses: functions of the residual r whose derivative is
// clip(r / softness, low, high). Their value is the maximum of α·r − softness·α²/2 over that range.
#pragma once

#include "simd/vec.hpp"

namespace gdcore {

struct Kink {
  double low;
  double high;
  double softness;  // 0 for a sharp corner

  template <class V>
  [[nodiscard]] V slope(V residual) const {
    if (softness > 0) return simd::clip(residual * V(1 / softness), V(low), V(high));
    return simd::select(residual > V(0.0), V(high),
                        simd::select(residual < V(0.0), V(low), V(0.0)));
  }

  // The loss if `slope` is the residual's own, and a lower bound on it otherwise.
  template <class V>
  [[nodiscard]] V value(V residual, V slope) const {
    return slope * (residual - V(softness / 2) * slope);
  }

  template <class V>
  [[nodiscard]] V relaxed(V residual, V leverage, V remembered) const {
    constexpr double tiny = 1e-300;  // a row of zeros has no leverage
    const V compliance = V(1.0) / (leverage + V(softness + tiny));
    return simd::clip((residual + leverage * remembered) * compliance, V(low), V(high));
  }
};

}  // namespace gdcore
