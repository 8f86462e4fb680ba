// What CSR and CSC share: lines of stored entries, their checks, and the kernels over them.
#pragma once

#include <stdexcept>

#include "matrix/matrix.hpp"
#include "simd/vec.hpp"

namespace gdcore {

template <class T, class I>
struct Compressed {
  Shared<T> values;
  Shared<I> indices;
  Shared<I> starts;

  static Compressed own(auto values, auto indices, Buffer<I> starts) {
    return {share(std::move(values)), share(std::move(indices)), share(std::move(starts))};
  }

  [[nodiscard]] CompressedStorage<T, I> view() const {
    return {values.get(), indices.get(), starts.get()};
  }
};

// Σ term(index, value) over the entries first..end-1. `streaming` prefetches those that follow.
template <bool streaming = false, class T, class I, class Term>
[[gnu::always_inline]] inline double sum_entries(const CompressedStorage<T, I>& storage,
                                                 Index first, Index end, const Term& term) {
  const auto at = [&](Index k) { return term(storage.indices[k], double{storage.values[k]}); };
  double even = 0;
  double odd = 0;
  Index k = first;
  for (; k + 4 <= end; k += 4) {
    if constexpr (streaming) {
      simd::prefetch(storage.values + k, 512 * Index{sizeof(T)});
      simd::prefetch(storage.indices + k, 512 * Index{sizeof(I)});
    }
    even += at(k) + at(k + 1);
    odd += at(k + 2) + at(k + 3);
  }
  for (; k < end; ++k) even += at(k);
  return even + odd;
}

template <class T, class I, class Body>
[[gnu::always_inline]] inline void for_entries(const CompressedStorage<T, I>& storage, Index first,
                                               Index end, const Body& body) {
#pragma GCC unroll 4
  for (Index k = first; k < end; ++k) body(storage.indices[k], double{storage.values[k]});
}

// Starts to load as many entries as there are from first to end, somewhat further on.
template <class T, class I>
void prefetch_ahead(const CompressedStorage<T, I>& storage, Index first, Index end,
                    Index distance = 512) {
  const Index count = std::min<Index>(end - first, 256);
  simd::prefetch_span(simd::bytes_after(storage.values + first, distance * Index{sizeof(T)}),
                      count * Index{sizeof(T)});
  simd::prefetch_span(simd::bytes_after(storage.indices + first, distance * Index{sizeof(I)}),
                      count * Index{sizeof(I)});
}

// Starts to load the listed rows that follow row k. Its start must arrive before its entries can.
template <class T, class I>
void prefetch_entries(const CompressedStorage<T, I>& storage, const Rows& rows, Index k) {
  constexpr Index distance = 6;
  if (rows.first + k + 2 * distance >= rows.listed) return;
  simd::prefetch(storage.starts + rows[k + 2 * distance]);
  const I* start = storage.starts + rows[k + distance];
  if (start[1] - start[0] > 24) {
    prefetch_ahead(storage, start[0], start[1], 0);
    return;
  }
  // For a short row, a loop's unforeseeable end would cost more than a few lines too many.
  for (Index line = 0; line < 3; ++line) {
    simd::prefetch(storage.values + start[0], line * cache_line);
  }
  for (Index line = 0; line < 2; ++line) {
    simd::prefetch(storage.indices + start[0], line * cache_line);
  }
}

// One column's ColumnSums, built from its non-zero entries.
struct alignas(cache_line) EntrySums {
  double sum = 0;
  double sum_of_squares = 0;
  double weight = 0;
  double count = 0;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  double reference = 0;

  void add(double value, double row_weight) {
    if (value == 0) return;
    const double moment = row_weight * (value - reference);
    sum += moment;
    sum_of_squares += moment * (value - reference);
    if (row_weight == 0) return;
    weight += row_weight;
    ++count;
    low = simd::min(low, value);
    high = simd::max(high, value);
  }

  // Counting rows, not weight, tells exactly whether the column has zeros.
  void finish(const EntrySums& all_rows, Index column, ColumnSums& sums) const {
    const bool has_zeros = count < all_rows.count;
    const double zero_weight = has_zeros ? std::max(all_rows.weight - weight, 0.0) : 0;
    sums.sum[column] += sum - zero_weight * reference;
    sums.sum_of_squares[column] += sum_of_squares + zero_weight * reference * reference;
    sums.zero_weight[column] += zero_weight;
    sums.low[column] = std::min({sums.low[column], low, has_zeros ? 0 : low});
    sums.high[column] = std::max({sums.high[column], high, has_zeros ? 0 : high});
  }

  static EntrySums of_rows(Index count, const double* weights) {
    EntrySums sums;
    for (Index k = 0; k < count; ++k) sums.add(1, weights == nullptr ? 1 : weights[k]);
    return sums;
  }
};

struct EntryOrder {
  bool sorted = true;
  bool distinct = true;

  EntryOrder& operator+=(const EntryOrder& other) {
    sorted = sorted && other.sorted;
    distinct = distinct && other.distinct;
    return *this;
  }
};

// Throws unless every start and index is in range, so that no kernel needs to check.
template <class I>
EntryOrder check_structure(const I* indices, const I* starts, Index lines, Index length,
                           Index entries, const Context& context) {
  if (starts[0] < 0 || starts[lines] > entries || !std::is_sorted(starts, starts + lines + 1)) {
    throw std::invalid_argument(
        "The sparse matrix is malformed: its indptr must ascend and stay within its data.");
  }
  const double line_cost = 8 + static_cast<double>(entries) / static_cast<double>(lines + 1);
  return parallel_sum(context, Chunks::plan(lines, line_cost), [&](Range chunk) {
    using Unsigned = std::make_unsigned_t<I>;
    const Index first = starts[chunk.first];
    const Index end = starts[chunk.end()];
    if (first == end) return EntryOrder{};
    auto largest = static_cast<Unsigned>(indices[first]);
    Index descents = 0;
    for (Index k = first + 1; k < end; ++k) {
      largest = std::max(largest, static_cast<Unsigned>(indices[k]));
      descents += static_cast<Index>(indices[k] <= indices[k - 1]);
    }
    if (static_cast<I>(largest) < 0 || static_cast<Index>(largest) >= length) {
      throw std::invalid_argument("The sparse matrix is malformed: an index is out of range.");
    }
    for (Index line = chunk.first; line < chunk.end(); ++line) {
      const Index k = starts[line];
      if (k > first && k < starts[line + 1] && indices[k] <= indices[k - 1]) --descents;
    }
    if (descents == 0) return EntryOrder{};
    Buffer<std::uint32_t> last_line(length);
    bool repeated = false;
    for (Index line = chunk.first; line < chunk.end(); ++line) {
      const auto stamp = static_cast<std::uint32_t>(line - chunk.first + 1);
      for (Index k = starts[line]; k < starts[line + 1]; ++k) {
        repeated |= std::exchange(last_line[indices[k]], stamp) == stamp;
      }
    }
    return EntryOrder{.sorted = false, .distinct = !repeated};
  });
}

}  // namespace gdcore
