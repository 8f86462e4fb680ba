// Cross products of the columns, in double and in extended precision.
#include "matrix/dense_columns.hpp"
#include "matrix/gram_builder.hpp"
#include "passes/table.hpp"

namespace gdcore {
namespace {

// Keeps each rounding error, as in the compensated dot product of Ogita, Rump and Oishi (2005).
void add_exact_products(const simd::Tile& tile, SymmetricOf<DoubleDouble>& sums) {
  using simd::Vec;
  for (Index i = 0; i < sums.size(); ++i) {
    for (Index j = i / simd::lanes * simd::lanes; j < sums.size(); j += simd::lanes) {
      Vec high(0.0);
      Vec low(0.0);
      for (Index r = 0; r < tile.rows; ++r) {
        const double* row = tile.values + r * tile.stride;
        const auto product = exact_product(Vec(row[i]), simd::load(row + j));
        const auto sum = exact_sum(high, product.high);
        high = sum.high;
        low += sum.low + product.low;
      }
      std::array<double, simd::lanes> highs{};
      std::array<double, simd::lanes> lows{};
      simd::store(highs.data(), high);
      simd::store(lows.data(), low);
      for (Index k = 0; k < simd::lanes; ++k) sums[i][j + k] += DoubleDouble(highs[k], lows[k]);
    }
  }
}

Chunks gram_chunks(const Matrix& matrix) {
  const double row_cost =
      GramBuilder::row_cost(matrix.columns(), matrix.entries_per_row(), matrix.sparse());
  const auto columns = static_cast<double>(matrix.columns());
  return Chunks::plan(matrix.rows(), row_cost, columns * columns,
                      matrix.sparse() ? matrix.block_rows() : 96);
}

}  // namespace

DataSums Table::cross_products(const Centering& centering, bool with_columns) const {
  const DenseColumns<double> target_column({target_}, shape_.rows);
  return parallel_sum(context_, gram_chunks(*matrix_), [&](Range chunk) {
    DataSums sums{.columns = ColumnSums(with_columns ? shape_.columns : 0),
                  .target = ColumnSums(1),
                  .epsilons = epsilons_};
    const RowValues values{.weight = weights(), .target = target()};
    GramBuilder builder(*matrix_, centering, true);
    for_pieces(chunk, builder.block_rows(), [&](Range block) {
      context_.poll();
      if (with_columns) {
        matrix_->sum_columns(block, values.from(block.first).weight, centering.center.data(),
                             sums.columns);
      }
      builder.add(block, values.from(block.first));
    });
    target_column.sum_columns(chunk, values.from(chunk.first).weight, &centering.target,
                              sums.target);
    sums.products = builder.finish();
    return sums;
  });
}

Symmetric weighted_gram(const Matrix& matrix, const Centering& centering, const RowValues& values,
                        const Context& context) {
  return parallel_sum(context, gram_chunks(matrix), [&](Range chunk) {
    GramBuilder builder(matrix, centering, false);
    for_pieces(chunk, builder.block_rows(), [&](Range block) {
      context.poll();
      builder.add(block, values.from(block.first));
    });
    return builder.finish();
  });
}

SymmetricOf<DoubleDouble> Table::exact_cross_products(const Vector& shift) const {
  const Index columns = shape_.columns;
  const Index stride = padded_stride(columns + 2);
  constexpr Index tile_rows = 64;
  const Chunks chunks = Chunks::plan(shape_.rows, 10 * GramBuilder::row_cost(columns, 0, false),
                                     static_cast<double>(columns * columns), tile_rows);
  return parallel_sum(context_, chunks, [&](Range chunk) {
    SymmetricOf<DoubleDouble> sums(columns + 2);
    Vector tile(std::min(tile_rows, chunk.count) * stride);
    for_pieces(chunk, tile_rows, [&](Range block) {
      context_.poll();
      matrix_->pack(block, shift.data(), tile.data(), stride);
      for (Index k = 0; k < block.count; ++k) {
        double* row = &tile[k * stride];
        row[columns] = 1;
        row[columns + 1] = target()[block.first + k] - shift[columns + 1];
        if (weights() == nullptr) continue;
        const double root = std::sqrt(weights()[block.first + k]);
        for (Index j = 0; j < columns + 2; ++j) row[j] *= root;
      }
      add_exact_products({.values = tile.data(), .rows = block.count, .stride = stride}, sums);
    });
    return sums;
  });
}

}  // namespace gdcore
