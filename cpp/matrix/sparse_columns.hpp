// A CSC matrix whose row indices ascend within each column.
#pragma once

#include <numeric>

#include "matrix/sparse_rows.hpp"

namespace gdcore {

template <class T, class I>
class SparseColumns final : public Matrix {
 public:
  SparseColumns(Compressed<T, I> data, Index rows, Index columns)
      : Matrix(rows, columns, data.starts.get()[columns], true), data_(std::move(data)) {}

  // Every column is searched for the ends of a block, so blocks are long.
  [[nodiscard]] Index block_rows() const override {
    const Index blocks = std::max<Index>(stored() / (512 * columns() + 1) / 2 * 2, 2);
    return std::max<Index>(ceil_div(rows(), blocks), 4096);
  }

  void multiply(Rows rows, const double* shift, const double* w, double* out) const override {
    std::fill_n(out, rows.count, 0.0);
    for_columns(rows, [&](Index j, Index first, Index end) {
      const double center = shift == nullptr ? 0 : shift[j];
      prefetch_ahead(data_.view(), first, end);
      for_entries(data_.view(), first, end, [=, factor = w[j]](I i, double x) {
        out[i - rows.first] += (x - center) * factor;
      });
    });
  }

  void accumulate(Rows rows, const double* shift, const double* d, double* out) const override {
    for_columns(rows, [&](Index j, Index first, Index end) {
      const double center = shift == nullptr ? 0 : shift[j];
      out[j] += sum_entries<true>(data_.view(), first, end,
                                  [=](I i, double x) { return (x - center) * d[i - rows.first]; });
    });
  }

  void square_sums(Range rows, const double* center, const double* absent, const double* metric,
                   double* out) const override {
    std::fill_n(out, rows.count, 0.0);
    for_columns(rows, [&](Index j, Index first, Index end) {
      for_entries(data_.view(), first, end, [=](I i, double x) {
        out[i - rows.first] +=
            metric[j] * ((x - center[j]) * (x - center[j]) - absent[j] * absent[j]);
      });
    });
  }

  void sum_columns(Rows rows, const double* weights, const double* reference,
                   ColumnSums& sums) const override {
    const EntrySums all_rows = EntrySums::of_rows(rows.count, weights);
    for_columns(rows, [&](Index j, Index first, Index end) {
      EntrySums entries{.reference = reference[j]};
      for_entries(data_.view(), first, end, [&](I i, double x) {
        entries.add(x, weights == nullptr ? 1 : weights[i - rows.first]);
      });
      entries.finish(all_rows, j, sums);
    });
  }

  void pack(Rows rows, const double* center, double* tile, Index stride) const override {
    take_rows(rows, Context::serial())->pack(Range{0, rows.count}, center, tile, stride);
  }

  [[nodiscard]] std::shared_ptr<const Matrix> transposed() const override {
    return std::make_shared<SparseRows<T, I>>(data_, columns(), rows());
  }

  [[nodiscard]] std::shared_ptr<const Matrix> take_columns(const Indices& taken,
                                                           const Context& context) const override {
    return transposed()->take_rows(Rows(taken), context)->transposed();
  }

  [[nodiscard]] Indices used_columns() const override {
    const I* starts = data_.starts.get();
    return indices_where(columns(), [=](Index j) { return starts[j + 1] > starts[j]; });
  }

  [[nodiscard]] std::shared_ptr<const RowMajorMatrix> take_rows(
      Rows rows, const Context& context) const override {
    const Range span =
        rows.count == 0 ? Range{0, 0} : Range{rows[0], rows[rows.count - 1] - rows[0] + 1};
    Buffer<I> position(span.count, -1);
    for (Index k = 0; k < rows.count; ++k) position[rows[k] - span.first] = static_cast<I>(k);
    const auto for_taken = [&](const auto& body) {
      for_columns(span, [&](Index j, Index first, Index end) {
        if (j % 256 == 0) context.poll();
        for_entries(data_.view(), first, end, [&](I i, double x) {
          if (const I k = position[i - span.first]; k >= 0) body(k, j, x);
        });
      });
    };
    // Offset by one, the running positions end up as the starts.
    Buffer<I> starts(rows.count + 2);
    for_taken([&](I k, Index /*j*/, double /*x*/) { ++starts[k + 2]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    Scratch<T> values(starts.back());
    Scratch<I> indices(starts.back());
    for_taken([&](I k, Index j, double x) {
      const I slot = starts[k + 1]++;
      values[slot] = static_cast<T>(x);
      indices[slot] = static_cast<I>(j);
    });
    return std::make_shared<SparseRows<T, I>>(
        Compressed<T, I>::own(std::move(values), std::move(indices), std::move(starts)), rows.count,
        columns());
  }

 private:
  // Calls body(column, first entry, end entry) with each column's entries in a range of rows.
  template <class Body>
  void for_columns(Rows range, const Body& body) const {
    const auto storage = data_.view();
    const Index end_row = range.first + range.count;
    for (Index j = 0; j < columns(); ++j) {
      const I* first = storage.indices + storage.starts[j];
      const I* end = storage.indices + storage.starts[j + 1];
      if (range.first > 0) first = std::lower_bound(first, end, range.first);
      if (end_row < rows()) end = std::lower_bound(first, end, end_row);
      body(j, first - storage.indices, end - storage.indices);
    }
  }

  Compressed<T, I> data_;
};

}  // namespace gdcore
