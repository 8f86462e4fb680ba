// Counter-based random numbers: a value depends on a seed and a position, never on a shared state.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "runtime/memory.hpp"

namespace gdcore {

// The SplitMix64 output function (Steele, Lea and Flood, 2014).
constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t position) {
  std::uint64_t bits = seed + (position + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

// Uniform on [0, 1).
constexpr double random_share(std::uint64_t seed, std::uint64_t position) {
  return static_cast<double>(random_bits(seed, position) >> 11U) * 0x1p-53;
}

// Yields 0..size-1 in random order without storing them: it scrambles a counter with a keyed
// bijection on a power of two, and skips what falls outside.
class Permutation {
 public:
  Permutation(Index size, std::uint64_t seed)
      : size_(size),
        bits_(std::max<unsigned>(std::bit_width<std::uint64_t>(size - 1), least_bits)) {
    for (std::size_t round = 0; round < keys_.size(); ++round) {
      keys_[round] = random_bits(seed, round);
    }
  }

  // Writes the next `count` values.
  void draw(Index count, Index* out) {
    Index filled = 0;
    while (filled < count) {
      // Scrambling in place and in bulk lets the compiler vectorize it.
      for (Index k = filled; k < count; ++k) out[k] = scramble(counter_ + (k - filled));
      counter_ += count - filled;
      for (Index k = filled; k < count; ++k) {
        out[filled] = out[k];
        filled += static_cast<Index>(out[k] < size_);
      }
    }
  }

 private:
  static constexpr unsigned least_bits = 6;  // fewer mix poorly

  [[nodiscard]] Index scramble(std::uint64_t value) const {
    const std::uint64_t mask = (std::uint64_t{1} << bits_) - 1;
    for (const std::uint64_t key : keys_) {
      value = (value * (key | 1U) + (key >> 24U)) & mask;
      value ^= value >> (bits_ / 2);
    }
    return static_cast<Index>(value);
  }

  Index size_;
  unsigned bits_;
  std::array<std::uint64_t, 4> keys_{};
  std::uint64_t counter_ = 0;
};

// Up to `count` distinct values of 0..size-1, ascending: one from each of `count` equal stretches.
inline Indices spread_sample(Index size, Index count, std::uint64_t seed) {
  count = std::min(count, size);
  Indices sample(count);
  const double stretch = static_cast<double>(size) / static_cast<double>(count);
  for (Index k = 0; k < count; ++k) {
    const auto first = static_cast<Index>(stretch * static_cast<double>(k));
    const auto end = std::min(static_cast<Index>(stretch * static_cast<double>(k + 1)), size);
    sample[k] =
        first + static_cast<Index>(random_share(seed, k) * static_cast<double>(end - first));
  }
  return sample;
}

}  // namespace gdcore
