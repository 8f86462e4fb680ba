// About 32 significant digits as the sum of two doubles (Dekker, 1971).
#pragma once

#include "simd/vec.hpp"

namespace gdcore {

template <class V>
struct Unevaluated {
  V high;
  V low;
};

template <class V>
Unevaluated<V> exact_sum(V a, V b) {
  const V sum = a + b;
  const V from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

template <class V>
Unevaluated<V> exact_product(V a, V b) {
  const V product = a * b;
  if constexpr (simd::has_fma) return {product, simd::fma(a, b, -product)};
  const auto halves = [](V value) {
    const V scaled = value * V(0x1p27 + 1);
    const V high = scaled - (scaled - value);
    return Unevaluated<V>{high, value - high};
  };
  const auto [a_high, a_low] = halves(a);
  const auto [b_high, b_low] = halves(b);
  return {product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low};
}

class DoubleDouble {
 public:
  DoubleDouble() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): stands in for double in generic code
  DoubleDouble(double value) : high_(value) {}
  DoubleDouble(double high, double low) {
    const auto sum = exact_sum(high, low);
    high_ = sum.high;
    low_ = sum.low;
  }
  explicit operator double() const { return high_; }
  [[nodiscard]] double low() const { return low_; }

  DoubleDouble operator-() const { return {-high_, -low_}; }
  friend DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
    const auto sum = exact_sum(a.high_, b.high_);
    return {sum.high, sum.low + (a.low_ + b.low_)};
  }
  friend DoubleDouble operator-(DoubleDouble a, DoubleDouble b) { return a + -b; }
  friend DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
    const auto product = exact_product(a.high_, b.high_);
    return {product.high, product.low + (a.high_ * b.low_ + a.low_ * b.high_)};
  }
  friend DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
    const double first = a.high_ / b.high_;
    return {first, (a - b * first).high_ / b.high_};
  }
  friend DoubleDouble sqrt(DoubleDouble a) {
    const double root = std::sqrt(a.high_);
    return {root, (a - DoubleDouble(root) * root).high_ / (2 * root)};
  }
  DoubleDouble& operator+=(DoubleDouble other) { return *this = *this + other; }
  DoubleDouble& operator-=(DoubleDouble other) { return *this = *this - other; }
  DoubleDouble& operator*=(DoubleDouble other) { return *this = *this * other; }

 private:
  double high_ = 0;
  double low_ = 0;
};

namespace simd {

inline void add_scaled(DoubleDouble* target, DoubleDouble factor, const DoubleDouble* source,
                       Index length) {
  for (Index k = 0; k < length; ++k) target[k] += factor * source[k];
}

inline DoubleDouble dot(const DoubleDouble* a, const DoubleDouble* b, Index length) {
  DoubleDouble total;
  for (Index k = 0; k < length; ++k) total += a[k] * b[k];
  return total;
}

}  // namespace simd
}  // namespace gdcore
