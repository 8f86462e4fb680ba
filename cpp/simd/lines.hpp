// The two kernels behind every dense product. A "line" is a contiguous row or column, so X·w for
// row-major data and Xᵀ·d for column-major data are the same code, and likewise the other pair.
#pragma once

#include "simd/vec.hpp"

namespace gdcore::simd {

constexpr Index line_group = 8;

// What to subtract from each element before it is used.
struct NoShift {
  Vec operator()(Vec value, Index /*line*/, Index /*at*/, auto /*part*/) const { return value; }
};
struct ShiftByPosition {
  const double* shift;
  Vec operator()(Vec value, Index /*line*/, Index at, auto part) const {
    return value - load(shift + at, part);
  }
};
struct ShiftByLine {
  const double* shift;
  Vec operator()(Vec value, Index line, Index /*at*/, auto /*part*/) const {
    return value - Vec(shift[line]);
  }
};

// How to prefetch. A gradient runs both kernels on a block, the second from cache; `kernel` is 0 or
// 1. Each policy returns what to call before reading a position of line k in a group.

// Short lines that follow each other in memory, prefetched as one stream: by the first kernel, or
// half by each if both are sure to run.
template <bool shared>
struct StreamAhead {
  Index bytes;

  template <Index kernel, class T, std::size_t size>
  [[nodiscard]] auto start(const std::array<const T*, size>& lines, Index /*first*/,
                           Index length) const {
    constexpr Index element = sizeof(T);
    constexpr Index page = 4096;
    // Touching pages far ahead hides the TLB's misses.
    for (Index at = 0; kernel == 0 && at < Index{size} * length * element; at += page) {
      prefetch(lines[0], 32 * page + at);
    }
    constexpr Index parts = shared ? 2 : 1;
    const void* stream =
        bytes_after(lines[0], bytes + kernel * Index{size} * length * element / parts);
    return [stream](Index k, Index at) {
      if (kernel < parts && k * lanes * element % (parts * cache_line) == 0) {
        prefetch(stream, (at * Index{size} + k * lanes) * element / parts);
      }
    };
  }
};

// Long lines: each kernel prefetches for every other one, so that memory stays busy throughout.
struct LinesAhead {
  Index bytes;

  template <Index kernel, class T, std::size_t size>
  [[nodiscard]] auto start(const std::array<const T*, size>& lines, Index /*first*/,
                           Index /*length*/) const {
    return [&lines, bytes = bytes](Index k, Index at) {
      if (k % 2 == kernel) prefetch(lines[k] + at, bytes);
    };
  }
};

// Lines in no order: likewise, for the lines that `later` points to.
template <class Later>
struct ListedAhead {
  Later later;

  template <Index kernel, class T, std::size_t size>
  [[nodiscard]] auto start(const std::array<const T*, size>& /*lines*/, Index first,
                           Index length) const {
    std::array<const T*, size> targets{};
    for (Index k = kernel; k < Index{size}; k += 2) {
      targets[k] = later(first + k);
      prefetch(targets[k] + length - 1);
    }
    return [targets](Index k, Index at) {
      if (k % 2 == kernel) prefetch(targets[k] + at);
    };
  }
};

template <class LineAt, class Ahead>
struct Lines {
  Index count;
  Index length;
  LineAt line_at;
  Ahead ahead;

  template <Index size>
  [[nodiscard]] auto group(Index first) const {
    std::array<decltype(line_at(0)), size> lines{};
#pragma GCC unroll 8
    for (Index k = 0; k < size; ++k) lines[k] = line_at(first + k);
    return lines;
  }
};

// Clang before 17 needs these spelled out.
template <class LineAt, class Ahead>
Lines(Index, Index, LineAt, Ahead) -> Lines<LineAt, Ahead>;
template <class Later>
ListedAhead(Later) -> ListedAhead<Later>;

// Calls body(size, first) for groups of `line_group` lines, then for those left, one at a time.
template <class Body>
[[gnu::always_inline]] inline void for_groups(Index lines, const Body& body) {
  Index first = 0;
  for (; first + line_group <= lines; first += line_group) {
    body(Count<line_group>{}, first);
  }
  for (; first < lines; ++first) body(Count<1>{}, first);
}

// out[k] (+)= Σ term(element of line k, factors[position])
template <bool add, class Source, class Shift, class Term>
[[gnu::flatten]] void reduce_lines(Source lines, Shift shift, const double* factors, double* out,
                                   Term term) {
  for_groups(lines.count, [&]<Index size>(Count<size> /*size*/, Index first) {
    const auto group = lines.template group<size>(first);
    const auto prefetch_for = lines.ahead.template start<0>(group, first, lines.length);
    std::array<Vec, size> sums;
    sums.fill(Vec(0.0));
    for_vectors(lines.length, [&](Index at, auto part) {
      const Vec factor = load(factors + at, part);
#pragma GCC unroll 8
      for (Index k = 0; k < size; ++k) {
        prefetch_for(k, at);
        sums[k] = fma(term(shift(load(group[k] + at, part), first + k, at, part)), factor, sums[k]);
      }
    });
    if constexpr (size == 1) {
      out[first] = (add ? out[first] : 0) + reduce_add(sums[0]);
    } else {
#pragma GCC unroll 8
      for (Index k = 0; k < size; k += lanes) {
        const Vec totals = xsimd::haddp(sums.data() + k);
        store(out + first + k, add ? load(out + first + k) + totals : totals);
      }
    }
  });
}

// out[position] += Σ term(element of line k) · factors[k]
template <class Source, class Shift, class Term>
[[gnu::flatten]] void combine_lines(Source lines, Shift shift, const double* factors, double* out,
                                    Term term) {
  for_groups(lines.count, [&]<Index size>(Count<size> /*size*/, Index first) {
    const auto group = lines.template group<size>(first);
    const auto prefetch_for = lines.ahead.template start<1>(group, first, lines.length);
    std::array<Vec, size> factor;
    for (Index k = 0; k < size; ++k) factor[k] = Vec(factors[first + k]);
    for_vectors(lines.length, [&](Index at, auto part) {
      // Adding to `out` last keeps groups independent of each other.
      Vec total(0.0);
#pragma GCC unroll 8
      for (Index k = 0; k < size; ++k) {
        prefetch_for(k, at);
        total = fma(term(shift(load(group[k] + at, part), first + k, at, part)), factor[k], total);
      }
      store(out + at, load(out + at, part) + total, part);
    });
  });
}

constexpr auto itself = [](auto value) { return value; };
constexpr auto squared = [](auto value) { return value * value; };

}  // namespace gdcore::simd
