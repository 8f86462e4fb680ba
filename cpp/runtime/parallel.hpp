// Parallel loops whose results do not depend on the number of threads: the work is cut into chunks
// by its size alone, and the chunks' results are merged in order.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "runtime/context.hpp"
#include "runtime/memory.hpp"

namespace gdcore {

struct Range {
  Index first;
  Index count;

  [[nodiscard]] Index end() const { return first + count; }
};

// Calls body(piece) on consecutive pieces of at most `size` items.
template <class Body>
void for_pieces(Range range, Index size, const Body& body) {
  for (Index first = range.first; first < range.end(); first += size) {
    body(Range{first, std::min(size, range.end() - first)});
  }
}

struct Chunks {
  Index items;
  Index size;

  // Costs are in matrix elements read: `item_cost` for each item, `merge_cost` for each chunk.
  static Chunks plan(Index items, double item_cost, double merge_cost = 0, Index multiple = 8);

  [[nodiscard]] Index count() const { return ceil_div(items, size); }
  [[nodiscard]] Range operator[](Index chunk) const {
    return {chunk * size, std::min(size, items - chunk * size)};
  }
};

// Runs work(chunk, thread) in parallel and, if given, merge(thread) after each, in chunk order.
// The first exception, or an interrupt, cancels the rest and is rethrown.
void run_chunks(const Context& context, const Chunks& chunks,
                const std::function<void(Range, int)>& work,
                const std::function<void(int)>& merge = {});

template <class Body>
void parallel_for(const Context& context, const Chunks& chunks, const Body& body) {
  run_chunks(context, chunks, [&](Range chunk, int /*thread*/) { body(chunk); });
}

// Merges body(chunk) over all chunks with the result's operator+=.
template <class Body>
auto parallel_sum(const Context& context, const Chunks& chunks, const Body& body) {
  if (chunks.count() <= 1) {
    context.poll();
    return body(Range{0, chunks.items});
  }
  using Result = decltype(body(Range{}));
  std::vector<std::optional<Result>> partial(std::min<Index>(context.threads(), chunks.count()));
  std::optional<Result> total;
  run_chunks(
      context, chunks,
      [&](Range chunk, int thread) {
        partial[thread].reset();
        partial[thread] = body(chunk);
      },
      [&](int thread) {
        if (total) {
          *total += *partial[thread];
        } else {
          total = std::move(partial[thread]);
        }
      });
  return std::move(*total);
}

}  // namespace gdcore
