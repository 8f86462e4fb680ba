// The kernel behind Gram matrices and Cholesky: sums the outer products of a tile's rows.
#pragma once

#include "runtime/parallel.hpp"
#include "simd/vec.hpp"

namespace gdcore::simd {

// Widths of tiles and of their products are multiples of this.
constexpr Index tile_multiple = 8;

// Memory to prefetch a little at a time during the arithmetic: `runs` stretches of `run_bytes`.
class Backlog {
 public:
  Backlog() = default;
  Backlog(const void* first, Index run_bytes, Index runs = 1, Index step_bytes = 0)
      : run_(first), run_bytes_(run_bytes), runs_(runs), step_bytes_(step_bytes) {}

  [[nodiscard]] Index lines() const { return runs_ * ceil_div(run_bytes_, cache_line); }

  void prefetch_line() {
    if (runs_ == 0) return;
    prefetch(run_, at_);
    at_ += cache_line;
    if (at_ < run_bytes_) return;
    at_ = 0;
    run_ = bytes_after(run_, step_bytes_);
    --runs_;
  }

 private:
  const void* run_ = nullptr;
  Index run_bytes_ = 0;
  Index runs_ = 0;
  Index step_bytes_ = 0;
  Index at_ = 0;
};

struct Tile {
  const double* values;
  Index rows;
  Index stride;
};

namespace outer_detail {

// 24 accumulators on AVX-512 and 12 elsewhere, which leaves room for the operands.
constexpr Index height = std::max<Index>(lanes, 4);
constexpr Index most_vectors = 3;

template <Index vectors>
[[gnu::flatten]] void add_block(Tile tile, Index i, Index j, double sign, double* out, Index stride,
                                Backlog& shared_backlog) {
  Backlog backlog = shared_backlog;
  std::array<Vec, height * vectors> sums;
  sums.fill(Vec(0.0));
  for (Index r = 0; r < tile.rows; ++r) {
    const double* row = tile.values + r * tile.stride;
    backlog.prefetch_line();
    std::array<Vec, vectors> right;
#pragma GCC unroll 3
    for (Index v = 0; v < vectors; ++v) right[v] = load(row + j + v * lanes);
#pragma GCC unroll 8
    for (Index k = 0; k < height; ++k) {
      const Vec left(row[i + k]);
#pragma GCC unroll 3
      for (Index v = 0; v < vectors; ++v) {
        sums[k * vectors + v] = fma(left, right[v], sums[k * vectors + v]);
      }
    }
  }
#pragma GCC unroll 24
  for (Index k = 0; k < height * vectors; ++k) {
    double* target = out + (i + k / vectors) * stride + j + k % vectors * lanes;
    store(target, fma(Vec(sign), sums[k], load(target)));
  }
  shared_backlog = backlog;
}

}  // namespace outer_detail

// out[i, j] += sign · Σ tile[r, i]·tile[r, j] for i in `rows` and i ≤ j < width. Some entries just
// below the diagonal change too.
inline void add_outer_products(Tile tile, Range rows, Index width, double sign, double* out,
                               Index stride, Backlog backlog = {}) {
  using namespace outer_detail;
  constexpr Index panel = most_vectors * lanes;
  // A panel of the tile stays in the L1 cache while the rows of `out` go by.
  for (Index end = width; end > rows.first; end -= panel) {
    for (Index i = rows.first; i < std::min(rows.end(), end); i += height) {
      const Index j = std::max(i, end - panel);
      const Index vectors = (end - j) / lanes;
      if (vectors == 3) {
        add_block<3>(tile, i, j, sign, out, stride, backlog);
      } else if (vectors == 2) {
        add_block<2>(tile, i, j, sign, out, stride, backlog);
      } else {
        add_block<1>(tile, i, j, sign, out, stride, backlog);
      }
    }
  }
}

}  // namespace gdcore::simd
