// The kernels of lines.hpp for several outputs at once, so that each load serves several products.
#pragma once

#include "runtime/parallel.hpp"
#include "simd/lines.hpp"

namespace gdcore::simd {

// An array for each output, `stride` apart.
template <class T>
struct Strided {
  T* first;
  Index stride;

  T* operator[](Index output) const { return first + output * stride; }
};

namespace block_detail {

// Their product is as many accumulators as leave registers for the operands.
constexpr Index most_outputs = lanes == 8 ? 5 : 3;
constexpr Index breadth = lanes == 8 ? 4 : 3;

// Calls body(size, first) for groups of `most` items, and then once for those left.
template <Index most, class Body>
[[gnu::always_inline]] inline void for_blocks(Index first, Index count, const Body& body) {
  for (; first + most <= count; first += most) body(Count<most>{}, first);
  if constexpr (most > 1) {
    if (first < count) for_blocks<most - 1>(first, count, body);
  }
}

}  // namespace block_detail

// out[output][k] (+)= Σ line k[position] · factors[output][position]
template <bool add, class Source>
[[gnu::flatten]] void reduce_line_blocks(Source lines, Index outputs, Strided<const double> factors,
                                         Strided<double> out) {
  using namespace block_detail;
  constexpr Index height = lanes == 8 ? 4 : lanes;
  for (Index first = 0; first < lines.count; first += height) {
    std::array<decltype(lines.line_at(0)), height> group{};
    for (Index k = 0; k < height; ++k) {
      group[k] = lines.line_at(std::min(first + k, lines.count - 1));
    }
    const Index used = std::min(height, lines.count - first);
    for_blocks<most_outputs>(0, outputs, [&]<Index size>(Count<size> /*size*/, Index output) {
      std::array<Vec, round_up(size * height, lanes)> sums;
      sums.fill(Vec(0.0));
      for_vectors(lines.length, [&](Index at, auto part) {
        std::array<Vec, height> values;
#pragma GCC unroll 4
        for (Index k = 0; k < height; ++k) {
          if (output == 0) prefetch(group[k] + at, lines.ahead.bytes);
          values[k] = load(group[k] + at, part);
        }
#pragma GCC unroll 5
        for (Index o = 0; o < size; ++o) {
          const Vec factor = load(factors[output + o] + at, part);
#pragma GCC unroll 4
          for (Index k = 0; k < height; ++k) {
            sums[o * height + k] = fma(values[k], factor, sums[o * height + k]);
          }
        }
      });
      std::array<double, round_up(size * height, lanes)> totals;  // NOLINT(*-member-init)
#pragma GCC unroll 5
      for (Index k = 0; k < size * height; k += lanes) store(&totals[k], xsimd::haddp(&sums[k]));
#pragma GCC unroll 5
      for (Index o = 0; o < size; ++o) {
        double* target = out[output + o] + first;
        for (Index k = 0; k < height; ++k) {
          if (k < used) target[k] = (add ? target[k] : 0) + totals[o * height + k];
        }
      }
    });
  }
}

// out[output][position] += Σ line k[position] · factors[output][k]
template <class Source>
[[gnu::flatten]] void combine_line_blocks(Source lines, Index outputs,
                                          Strided<const double> factors, Strided<double> out) {
  using namespace block_detail;
  const auto add_panel = [&]<Index vectors>(Count<vectors> /*vectors*/, Index at, auto part,
                                            Range some) {
    for_blocks<most_outputs>(0, outputs, [&]<Index size>(Count<size> /*size*/, Index output) {
      std::array<Vec, size * vectors> sums;
#pragma GCC unroll 20
      for (Index k = 0; k < size * vectors; ++k) {
        sums[k] = load(out[output + k / vectors] + at + k % vectors * lanes, part);
      }
      for (Index k = some.first; k < some.end(); ++k) {
        const auto* line = lines.line_at(k) + at;
        std::array<Vec, vectors> values;
#pragma GCC unroll 4
        for (Index v = 0; v < vectors; ++v) {
          if (output == 0) prefetch(line + v * lanes, lines.ahead.bytes);
          values[v] = load(line + v * lanes, part);
        }
#pragma GCC unroll 5
        for (Index o = 0; o < size; ++o) {
          const Vec factor(factors[output + o][k]);
#pragma GCC unroll 4
          for (Index v = 0; v < vectors; ++v) {
            sums[o * vectors + v] = fma(values[v], factor, sums[o * vectors + v]);
          }
        }
      }
#pragma GCC unroll 20
      for (Index k = 0; k < size * vectors; ++k) {
        store(out[output + k / vectors] + at + k % vectors * lanes, sums[k], part);
      }
    });
  };
  // A panel of this many lines stays in the L1 cache while the outputs go by.
  for_pieces({0, lines.count}, 64, [&](Range some) {
    Index at = 0;
    for (; at + breadth * lanes <= lines.length; at += breadth * lanes) {
      add_panel(Count<breadth>{}, at, Whole{}, some);
    }
    for_vectors(lines.length - at,
                [&](Index more, auto part) { add_panel(Count<1>{}, at + more, part, some); });
  });
}

}  // namespace gdcore::simd
