// A dense matrix in Fortran order, as DataFrames hold it.
#pragma once

#include "matrix/dense_rows.hpp"

namespace gdcore {

template <class T>
class DenseColumns final : public Matrix {
  struct ColumnAt {
    const Shared<T>* columns;
    Index first_row;
    const T* operator()(Index j) const { return columns[j].get() + first_row; }
  };

 public:
  // Each column is contiguous, but they need not be next to each other.
  DenseColumns(std::vector<Shared<T>> columns, Index rows)
      : Matrix(rows, std::ssize(columns), rows * std::ssize(columns), false),
        columns_(std::move(columns)) {}

  DenseColumns(const Shared<T>& values, Index rows, Index columns, Index stride)
      : Matrix(rows, columns, rows * columns, false), stride_(stride) {
    columns_.reserve(columns);
    for (Index j = 0; j < columns; ++j) columns_.emplace_back(values, values.get() + j * stride);
  }

  [[nodiscard]] Index block_rows() const override {
    // Short runs of many columns would defeat the memory system, so a block fills the L2 cache.
    const Index fitting = block_bytes / Index{sizeof(T)} / std::max<Index>(columns(), 1);
    // Where not even short runs fit, long ones at least stream well.
    return fitting < 8 ? 512 : std::clamp<Index>(fitting / 16 * 16, 128, 512);
  }

  void multiply(Rows rows, const double* shift, const double* w, double* out) const override {
    std::fill_n(out, rows.count, 0.0);
    with_shift(shift, [&](auto shifted) {
      simd::combine_lines(lines(rows), shifted, w, out, simd::itself);
    });
  }

  void accumulate(Rows rows, const double* shift, const double* d, double* out) const override {
    with_shift(shift, [&](auto shifted) {
      simd::reduce_lines<true>(lines(rows), shifted, d, out, simd::itself);
    });
  }

  void multiply_each(Rows rows, Index outputs, simd::Strided<const double> w,
                     simd::Strided<double> out) const override {
    for (Index k = 0; k < outputs; ++k) std::fill_n(out[k], rows.count, 0.0);
    simd::combine_line_blocks(lines(rows), outputs, w, out);
  }

  void accumulate_each(Rows rows, Index outputs, simd::Strided<const double> d,
                       simd::Strided<double> out) const override {
    simd::reduce_line_blocks<true>(lines(rows), outputs, d, out);
  }

  void square_sums(Range rows, const double* center, const double* /*absent*/, const double* metric,
                   double* out) const override {
    std::fill_n(out, rows.count, 0.0);
    simd::combine_lines(lines(rows), simd::ShiftByLine{center}, metric, out, simd::squared);
  }

  void sum_columns(Rows rows, const double* weights, const double* reference,
                   ColumnSums& sums) const override {
    simd::branch(weights != nullptr, [&](auto weighted) {
      for (Index j = 0; j < columns(); ++j) {
        const LaneSums lane =
            sum_run<weighted>(column(j) + rows.first, rows.count, weights, simd::Vec(reference[j]));
        sums.sum[j] += simd::reduce_add(lane.sum);
        sums.sum_of_squares[j] += simd::reduce_add(lane.sum_of_squares);
        sums.zero_weight[j] += simd::reduce_add(lane.zero_weight);
        sums.low[j] = std::min(sums.low[j], xsimd::reduce_min(lane.low));
        sums.high[j] = std::max(sums.high[j], xsimd::reduce_max(lane.high));
      }
    });
  }

  [[gnu::flatten]] void pack(Rows rows, const double* center, double* tile,
                             Index stride) const override {
    using simd::lanes;
    const Index whole_rows = rows.order == nullptr ? rows.count / lanes * lanes : 0;
    simd::for_vectors(columns(), [&](Index j, auto part) {
      const simd::Vec origin = simd::load(center + j, part);
      std::array<const T*, lanes> sources{};
      for (Index c = 0; c < lanes; ++c) sources[c] = column(std::min(j + c, columns() - 1));
      for (Index k = 0; k < whole_rows; k += lanes) {
        std::array<simd::Vec, lanes> square;
#pragma GCC unroll 8
        for (Index c = 0; c < lanes; ++c) {
          simd::prefetch(sources[c] + rows.first + k + rows.count);
          square[c] = simd::load(sources[c] + rows.first + k);
        }
        simd::transpose(square);
#pragma GCC unroll 8
        for (Index r = 0; r < lanes; ++r) {
          simd::store(tile + (k + r) * stride + j, square[r] - origin, part);
        }
      }
      for (Index k = whole_rows; k < rows.count; ++k) {
        for (Index c = j; c < std::min(j + lanes, columns()); ++c) {
          tile[k * stride + c] = sources[c - j][rows[k]] - center[c];
        }
      }
    });
  }

  // A copy only if the columns are not evenly spaced in memory.
  [[nodiscard]] std::shared_ptr<const Matrix> transposed() const override {
    if (stride_) return std::make_shared<DenseRows<T>>(columns_[0], columns(), rows(), *stride_);
    Scratch<T> copy(stored());
    for (Index j = 0; j < columns(); ++j) std::copy_n(column(j), rows(), copy.data() + j * rows());
    return std::make_shared<DenseRows<T>>(share(std::move(copy)), columns(), rows(), rows());
  }

  [[nodiscard]] std::shared_ptr<const Matrix> take_columns(
      const Indices& taken, const Context& /*context*/) const override {
    std::vector<Shared<T>> kept;
    for (const Index j : taken) kept.push_back(columns_[j]);
    return std::make_shared<DenseColumns>(std::move(kept), rows());
  }

  [[nodiscard]] std::shared_ptr<const RowMajorMatrix> take_rows(
      Rows rows, const Context& context) const override {
    const Index width = columns();
    Scratch<T> copy(rows.count * width);
    parallel_for(context, Chunks::plan(rows.count, 4 * row_cost()), [&](Range chunk) {
      for_pieces(chunk, 256, [&](Range block) {
        for_pieces({0, width}, simd::line_group, [&](Range group) {
          for (Index k = block.first; k < block.end(); ++k) {
            const Index i = rows[k];
            for (Index j = group.first; j < group.end(); ++j) copy[k * width + j] = column(j)[i];
          }
        });
      });
    });
    return std::make_shared<DenseRows<T>>(share(std::move(copy)), rows.count, width, width);
  }

 private:
  static constexpr Index block_bytes = 262'144;

  [[nodiscard]] const T* column(Index j) const { return columns_[j].get(); }
  [[nodiscard]] simd::Lines<ColumnAt, simd::LinesAhead> lines(Rows rows) const {
    return {columns(), rows.count, {columns_.data(), rows.first}, {rows.count * Index{sizeof(T)}}};
  }

  template <class Kernel>
  static void with_shift(const double* shift, const Kernel& kernel) {
    if (shift == nullptr) {
      kernel(simd::NoShift{});
    } else {
      kernel(simd::ShiftByLine{shift});
    }
  }

  template <bool weighted>
  [[gnu::flatten]] static LaneSums sum_run(const T* values, Index count, const double* weights,
                                           simd::Vec reference) {
    LaneSums lane;
    simd::for_vectors(count, [&]<class Part>(Index at, Part part) {
      constexpr bool masked = weighted || std::is_same_v<Part, simd::Partial>;
      simd::prefetch(values + at, 2048);
      lane.add<masked>(simd::load(values + at, part), reference,
                       simd::load_weights(weighted ? weights : nullptr, at, part));
    });
    return lane;
  }

  std::vector<Shared<T>> columns_;
  std::optional<Index> stride_;
};

}  // namespace gdcore
