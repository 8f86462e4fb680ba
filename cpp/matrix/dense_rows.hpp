// A dense matrix in C order.
#pragma once

#include "matrix/dense_sums.hpp"
#include "matrix/matrix.hpp"
#include "simd/lines.hpp"

namespace gdcore {

template <class T>
class DenseColumns;

template <class T>
class DenseRows final : public RowMajorMatrix {
 public:
  DenseRows(Shared<T> values, Index rows, Index columns, Index stride)
      : RowMajorMatrix(rows, columns, rows * columns, false),
        values_(std::move(values)),
        stride_(stride),
        block_(std::clamp<Index>(block_bytes / std::max<Index>(row_bytes(), 1) / 8 * 8, 8, 256)) {}

  [[nodiscard]] Index block_rows() const override { return block_; }
  [[nodiscard]] RowStorage storage() const override {
    return DenseStorage<T>{values_.get(), stride_};
  }

  void multiply(Rows rows, const double* shift, const double* w, double* out) const override {
    with_lines(rows, shift, [&](auto lines, auto shifted) {
      simd::reduce_lines<false>(lines, shifted, w, out, simd::itself);
    });
  }

  void accumulate(Rows rows, const double* shift, const double* d, double* out) const override {
    with_lines(rows, shift, [&](auto lines, auto shifted) {
      simd::combine_lines(lines, shifted, d, out, simd::itself);
    });
  }

  void multiply_each(Rows rows, Index outputs, simd::Strided<const double> w,
                     simd::Strided<double> out) const override {
    simd::reduce_line_blocks<false>(plain_lines(rows), outputs, w, out);
  }

  void accumulate_each(Rows rows, Index outputs, simd::Strided<const double> d,
                       simd::Strided<double> out) const override {
    simd::combine_line_blocks(plain_lines(rows), outputs, d, out);
  }

  void square_sums(Range rows, const double* center, const double* /*absent*/, const double* metric,
                   double* out) const override {
    with_consecutive(rows, [&](auto lines) {
      simd::reduce_lines<false>(lines, simd::ShiftByPosition{center}, metric, out, simd::squared);
    });
  }

  void sum_columns(Rows rows, const double* weights, const double* reference,
                   ColumnSums& sums) const override {
    simd::branch(weights != nullptr, [&](auto weighted) {
      for_pieces({0, rows.count}, std::min(block_, summed_rows), [&](Range block) {
        sum_block<weighted>(rows.piece(block), advance_or_null(weights, block.first), reference,
                            sums);
      });
    });
  }

  void pack(Rows rows, const double* center, double* tile, Index stride) const override {
    for (Index k = 0; k < rows.count; ++k) {
      const T* source = row(rows[k]);
      double* target = tile + k * stride;
      simd::for_vectors(columns(), [=](Index at, auto part) {
        simd::store(target + at, simd::load(source + at, part) - simd::load(center + at, part),
                    part);
      });
    }
  }

  [[nodiscard]] simd::Backlog backlog(Range rows) const override {
    return {simd::bytes_after(row(0), rows.first * stride_bytes()), row_bytes(), rows.count,
            stride_bytes()};
  }

  [[nodiscard]] std::shared_ptr<const Matrix> transposed() const override {
    return std::make_shared<DenseColumns<T>>(values_, columns(), rows(), stride_);
  }

  [[nodiscard]] std::shared_ptr<const Matrix> take_columns(const Indices& taken,
                                                           const Context& context) const override {
    const Index width = std::ssize(taken);
    Scratch<T> copy(rows() * width);
    parallel_for(context, Chunks::plan(rows(), 8 * static_cast<double>(width)), [&](Range chunk) {
      for (Index i = chunk.first; i < chunk.end(); ++i) {
        std::ranges::transform(taken, &copy[i * width],
                               [source = row(i)](Index j) { return source[j]; });
      }
    });
    return std::make_shared<DenseRows>(share(std::move(copy)), rows(), width, width);
  }

  [[nodiscard]] std::shared_ptr<const RowMajorMatrix> take_rows(
      Rows rows, const Context& context) const override {
    Scratch<T> copy(rows.count * columns());
    parallel_for(context, Chunks::plan(rows.count, row_cost()), [&](Range chunk) {
      for (Index k = chunk.first; k < chunk.end(); ++k) {
        simd::prefetch_span(row(rows[std::min(k + 8, rows.count - 1)]),
                            std::min<Index>(row_bytes(), 1024));
        std::copy_n(row(rows[k]), columns(), copy.data() + k * columns());
      }
    });
    return std::make_shared<DenseRows>(share(std::move(copy)), rows.count, columns(), columns());
  }

 private:
  static constexpr Index block_bytes = 8192;
  static constexpr Index summed_rows = 32;

  [[nodiscard]] const T* row(Index i) const { return values_.get() + i * stride_; }
  [[nodiscard]] Index row_bytes() const { return columns() * Index{sizeof(T)}; }
  [[nodiscard]] Index stride_bytes() const { return stride_ * Index{sizeof(T)}; }

  struct RowAt {
    const DenseRows* matrix;
    Rows rows;
    const T* operator()(Index k) const { return matrix->row(rows[k]); }
  };
  [[nodiscard]] simd::Lines<RowAt, simd::LinesAhead> plain_lines(Rows rows) const {
    return {rows.count, columns(), {this, rows}, {std::max<Index>(block_, 32) * stride_bytes()}};
  }

  template <class Kernel>
  void with_consecutive(Rows rows, const Kernel& kernel) const {
    const auto row_at = [first = row(rows.first), stride = stride_](Index k) {
      return first + k * stride;
    };
    const Index ahead = block_ * stride_bytes();
    if (row_bytes() >= 2048 || 8 * stride_ > 9 * columns()) {
      kernel(simd::Lines{rows.count, columns(), row_at, simd::LinesAhead{ahead}});
    } else if (rows.read_twice) {
      kernel(simd::Lines{rows.count, columns(), row_at, simd::StreamAhead<true>{3 * ahead}});
    } else {
      kernel(simd::Lines{rows.count, columns(), row_at, simd::StreamAhead<false>{ahead}});
    }
  }

  template <class Kernel>
  void with_lines(Rows rows, const double* shift, const Kernel& kernel) const {
    const auto with_shift = [&](auto lines) {
      if (shift == nullptr) {
        kernel(lines, simd::NoShift{});
      } else {
        kernel(lines, simd::ShiftByPosition{shift});
      }
    };
    if (rows.order == nullptr) {
      with_consecutive(rows, with_shift);
      return;
    }
    const auto row_at = [first = row(0), order = rows.order + rows.first,
                         stride = stride_](Index k) { return first + order[k] * stride; };
    const Index ahead =
        std::min(std::clamp<Index>(block_, 16, 64), rows.listed - rows.first - rows.count);
    const auto later = [row_at, ahead](Index k) { return row_at(k + ahead); };
    with_shift(simd::Lines{rows.count, columns(), row_at, simd::ListedAhead{later}});
  }

  template <bool weighted>
  [[gnu::flatten]] void sum_block(Rows block, const double* weights, const double* reference,
                                  ColumnSums& sums) const {
    using simd::load, simd::store, simd::Vec;
    const Index ahead = std::min(
        block_, (block.order == nullptr ? rows() : block.listed) - block.first - block.count);
    std::array<const T*, summed_rows>
        sources;                              // NOLINT(*-member-init): filled as far as it is read
    std::array<const T*, summed_rows> later;  // NOLINT(*-member-init)
    for (Index k = 0; k < block.count; ++k) {
      sources[k] = row(block[k]);
      later[k] = row(block[k + ahead]);
    }
    simd::for_vectors(columns(), [&](Index at, auto part) {
      const Vec origin = load(reference + at, part);
      LaneSums lane;
      for (Index k = 0; k < block.count; ++k) {
        simd::prefetch(later[k] + at);
        lane.add<weighted>(load(sources[k] + at, part), origin, Vec(weighted ? weights[k] : 1.0));
      }
      const auto add_to = [&](Vector& total, Vec value) {
        store(&total[at], load(&total[at], part) + value, part);
      };
      add_to(sums.sum, lane.sum);
      add_to(sums.sum_of_squares, lane.sum_of_squares);
      add_to(sums.zero_weight, lane.zero_weight);
      store(&sums.low[at], simd::min(load(&sums.low[at], part), lane.low), part);
      store(&sums.high[at], simd::max(load(&sums.high[at], part), lane.high), part);
    });
  }

  Shared<T> values_;
  Index stride_;
  Index block_;
};

}  // namespace gdcore
