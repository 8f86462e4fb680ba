#include "passes/rescale.hpp"

#include <atomic>

#include "passes/table.hpp"

namespace gdcore {
namespace {

// Calls body(row number, its values less `center`), from a tile that stays in cache.
template <class Body>
[[gnu::flatten]] void for_packed_rows(const Matrix& matrix, Range rows, const double* center,
                                      const Body& body) {
  const Index stride = padded_stride(matrix.columns());
  const Index tile_rows = std::min(std::clamp<Index>(4096 / stride / 8 * 8, 16, 256), rows.count);
  Vector tile(tile_rows * stride);
  for_pieces(rows, tile_rows, [&](Range block) {
    simd::Backlog next = matrix.backlog({block.end(), tile_rows});
    const Index lines_per_row = ceil_div(next.lines(), block.count);
    matrix.pack(block, center, tile.data(), stride);
    for (Index k = 0; k < block.count; ++k) {
      for (Index line = 0; line < lines_per_row; ++line) next.prefetch_line();
      body(block.first + k, &tile[k * stride]);
    }
  });
}

}  // namespace

template <class T>
bool rescale(const Matrix& matrix, Rescaling rescaling, T* out, const Context& context) {
  using simd::load, simd::Vec;
  const Index columns = matrix.columns();
  std::atomic<bool> finite = true;
  parallel_for(context, row_chunks(matrix, 4), [&](Range chunk) {
    Vec nan_unless_finite(0.0);
    for_packed_rows(matrix, chunk, rescaling.subtracted, [&](Index i, const double* row) {
      simd::for_vectors(columns, [&](Index at, auto part) {
        const Vec value = load(row + at, part);
        nan_unless_finite += value * Vec(0.0);
        simd::store(out + i * columns + at,
                    value / load(rescaling.divisor + at, part) + load(rescaling.added + at, part),
                    part);
      });
    });
    if (std::isnan(simd::reduce_add(nan_unless_finite))) finite = false;
  });
  return finite;
}

template bool rescale(const Matrix&, Rescaling, float*, const Context&);
template bool rescale(const Matrix&, Rescaling, double*, const Context&);

Vector weight_at(const Matrix& matrix, const double* weights, const double* values,
                 const double* margins, const Context& context) {
  using simd::load, simd::Vec;
  const Index columns = matrix.columns();
  const auto sum_chunk = [&](Range chunk) {
    Totals totals(columns);
    for_packed_rows(matrix, chunk, values, [&](Index i, const double* row) {
      const Vec weight(weights == nullptr ? 1 : weights[i]);
      simd::for_vectors(columns, [&](Index at, auto part) {
        const Vec before = load(&totals[at], part);
        const auto near = simd::abs(load(row + at, part)) <= load(margins + at, part);
        simd::store(&totals[at], simd::select(near, before + weight, before), part);
      });
    });
    return totals;
  };
  return parallel_sum(context, row_chunks(matrix, 2, columns), sum_chunk);
}

}  // namespace gdcore
