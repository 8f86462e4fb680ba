// A CSR matrix. The entries of a row may be in any order, but no column comes twice.
#pragma once

#include <bit>
#include <numeric>

#include "matrix/compressed.hpp"

namespace gdcore {

template <class T, class I>
class SparseColumns;

template <class T, class I>
class SparseRows final : public RowMajorMatrix {
 public:
  SparseRows(Compressed<T, I> data, Index rows, Index columns)
      : RowMajorMatrix(rows, columns, data.starts.get()[rows], true), data_(std::move(data)) {}

  [[nodiscard]] Index block_rows() const override {
    return std::clamp<Index>(round_up(static_cast<Index>(8192 / row_cost()), 8), 8, 256);
  }
  [[nodiscard]] RowStorage storage() const override { return data_.view(); }

  void multiply(Rows rows, const double* shift, const double* w, double* out) const override {
    simd::branch(shift != nullptr, [&](auto shifted) {
      reduce_rows(rows, out, [=](I j, double x) { return (shifted ? x - shift[j] : x) * w[j]; });
    });
  }

  void accumulate(Rows rows, const double* shift, const double* d, double* out) const override {
    const auto storage = data_.view();
    simd::branch(shift != nullptr, [&](auto shifted) {
      for (Index k = 0; k < rows.count; ++k) {
        const I* start = storage.starts + rows[k];
        for_entries(storage, start[0], start[1], [=, factor = d[k]](I j, double x) {
          out[j] = simd::fma(factor, shifted ? x - shift[j] : x, out[j]);
        });
      }
    });
  }

  void square_sums(Range rows, const double* center, const double* absent, const double* metric,
                   double* out) const override {
    reduce_rows(rows, out, [=](I j, double x) {
      return metric[j] * ((x - center[j]) * (x - center[j]) - absent[j] * absent[j]);
    });
  }

  void sum_columns(Rows rows, const double* weights, const double* reference,
                   ColumnSums& sums) const override {
    const auto storage = data_.view();
    Buffer<EntrySums> entries(columns());
    for (Index j = 0; j < columns(); ++j) entries[j].reference = reference[j];
    for (Index k = 0; k < rows.count; ++k) {
      const double weight = weights == nullptr ? 1 : weights[k];
      const I* start = storage.starts + rows[k];
      prefetch_ahead(storage, start[0], start[1]);
      for_entries(storage, start[0], start[1], [&](I j, double x) { entries[j].add(x, weight); });
    }
    const EntrySums all_rows = EntrySums::of_rows(rows.count, weights);
    for (Index j = 0; j < columns(); ++j) entries[j].finish(all_rows, j, sums);
  }

  void pack(Rows rows, const double* center, double* tile, Index stride) const override {
    const auto storage = data_.view();
    for (Index k = 0; k < rows.count; ++k) {
      double* target = tile + k * stride;
      std::transform(center, center + columns(), target, std::negate{});
      const I* start = storage.starts + rows[k];
      for_entries(storage, start[0], start[1], [=](I j, double x) { target[j] += x; });
    }
  }

  [[nodiscard]] std::shared_ptr<const Matrix> transposed() const override {
    // A copy of all rows, which is the one thing that SparseColumns can do with unsorted entries.
    return SparseColumns<T, I>(data_, columns(), rows())
        .take_rows(Range{0, columns()}, Context::serial());
  }

  [[nodiscard]] std::shared_ptr<const Matrix> take_columns(const Indices& taken,
                                                           const Context& context) const override {
    const auto storage = data_.view();
    Buffer<I> position(columns(), -1);
    for (Index k = 0; k < std::ssize(taken); ++k) position[taken[k]] = static_cast<I>(k);
    const Chunks chunks = Chunks::plan(rows(), row_cost());
    Buffer<I> starts(rows() + 1);
    parallel_for(context, chunks, [&](Range chunk) {
      for (Index i = chunk.first; i < chunk.end(); ++i) {
        starts[i + 1] = std::count_if(storage.indices + storage.starts[i],
                                      storage.indices + storage.starts[i + 1],
                                      [&](I j) { return position[j] >= 0; });
      }
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    Scratch<T> values(starts.back());
    Scratch<I> indices(starts.back());
    parallel_for(context, chunks, [&](Range chunk) {
      // Every entry is written, and the next overwrites it unless it is taken: there is no branch.
      for (Index k = storage.starts[chunk.first], slot = starts[chunk.first];
           slot < starts[chunk.end()]; ++k) {
        values[slot] = storage.values[k];
        indices[slot] = position[storage.indices[k]];
        slot += static_cast<Index>(indices[slot] >= 0);
      }
    });
    return std::make_shared<SparseRows>(
        Compressed<T, I>::own(std::move(values), std::move(indices), std::move(starts)), rows(),
        std::ssize(taken));
  }

  [[nodiscard]] Indices used_columns() const override {
    const auto storage = data_.view();
    Buffer<std::uint64_t> used(ceil_div(columns(), 64));
    for_entries(storage, storage.starts[0], storage.starts[rows()],
                [&](std::size_t j, double /*x*/) { used[j / 64] |= std::uint64_t{1} << j % 64; });
    Indices indices;
    indices.reserve(std::min(stored(), columns()) + 1);
    for (Index word = 0; word < std::ssize(used); ++word) {
      for (std::uint64_t bits = used[word]; bits != 0; bits &= bits - 1) {
        indices.push_back(64 * word + std::countr_zero(bits));
      }
    }
    return indices;
  }

  [[nodiscard]] std::shared_ptr<const RowMajorMatrix> take_rows(
      Rows rows, const Context& context) const override {
    const auto storage = data_.view();
    Buffer<I> starts(rows.count + 1);
    for (Index k = 0; k < rows.count; ++k) {
      starts[k + 1] = starts[k] + (storage.starts[rows[k] + 1] - storage.starts[rows[k]]);
    }
    Scratch<T> values(starts.back());
    Scratch<I> indices(starts.back());
    parallel_for(context, Chunks::plan(rows.count, row_cost()), [&](Range chunk) {
      for (Index k = chunk.first; k < chunk.end(); ++k) {
        prefetch_entries(storage, rows, k);
        const Index first = storage.starts[rows[k]];
        std::copy_n(storage.values + first, starts[k + 1] - starts[k], values.data() + starts[k]);
        std::copy_n(storage.indices + first, starts[k + 1] - starts[k], indices.data() + starts[k]);
      }
    });
    return std::make_shared<SparseRows>(
        Compressed<T, I>::own(std::move(values), std::move(indices), std::move(starts)), rows.count,
        columns());
  }

 private:
  template <class Term>
  void reduce_rows(Rows rows, double* out, const Term& term) const {
    const auto storage = data_.view();
    simd::branch(rows.order == nullptr, [&](auto consecutive) {
      for (Index k = 0; k < rows.count; ++k) {
        if (!consecutive) prefetch_entries(storage, rows, k);
        const I* start = storage.starts + rows[k];
        out[k] = sum_entries<consecutive>(storage, start[0], start[1], term);
      }
    });
  }

  Compressed<T, I> data_;
};

}  // namespace gdcore
