// ColumnSums in vector registers. The lanes are columns for row-major data and rows otherwise.
#pragma once

#include <limits>

#include "simd/vec.hpp"

namespace gdcore {

struct LaneSums {
  using Vec = simd::Vec;

  Vec sum{0.0};
  Vec sum_of_squares{0.0};
  Vec zero_weight{0.0};
  Vec low{std::numeric_limits<double>::infinity()};
  Vec high{-std::numeric_limits<double>::infinity()};

  template <bool weighted>
  void add(Vec value, Vec reference, Vec weight) {
    const Vec distance = value - reference;
    const Vec moment = weighted ? weight * distance : distance;
    sum += moment;
    sum_of_squares = simd::fma(moment, distance, sum_of_squares);
    zero_weight = simd::select(value == Vec(0.0), zero_weight + weight, zero_weight);
    low = simd::min(low, weighted ? simd::select(weight > Vec(0.0), value, low) : value);
    high = simd::max(high, weighted ? simd::select(weight > Vec(0.0), value, high) : value);
  }
};

}  // namespace gdcore
