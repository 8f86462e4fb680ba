#include "passes/ranking.hpp"

#include <bit>
#include <numeric>
#include <span>

#include "simd/vec.hpp"

namespace gdcore {
namespace {

using Item = Ranking::Item;
using Items = std::span<Item>;

// Its own inverse: flips all but the sign of a positive number's bits.
std::uint64_t flip_positive(std::uint64_t bits) { return bits ^ ((bits >> 63U) - 1) >> 1U; }

constexpr Index short_run = 24;

void insertion_sort(Items items) {
  for (std::size_t k = 1; k < items.size(); ++k) {
    const Item item = items[k];
    std::size_t at = k;
    for (; at > 0 && items[at - 1].key > item.key; --at) items[at] = items[at - 1];
    items[at] = item;
  }
}

// Moves the items into buckets that divide the range of their keys evenly, and returns where each
// starts. Returns nothing, and moves nothing, if they are in order.
Indices deal(Items items, Items out) {
  if (std::ranges::is_sorted(items, {}, &Item::key)) return {};
  std::uint64_t low = items[0].key;
  std::uint64_t high = low;
  for (const Item& item : items) {
    low = std::min(low, item.key);
    high = std::max(high, item.key);
  }
  // A bucket for each item while they fit the cache, and else few enough to write as streams.
  const int bits = items.size() <= 32'768 ? static_cast<int>(std::bit_width(items.size())) : 10;
  const unsigned shift = std::max(static_cast<int>(std::bit_width(high - low)) - bits, 0);
  // Offset by one, the running positions end up as the starts.
  Indices starts(((high - low) >> shift) + 3);
  for (const Item& item : items) ++starts[((item.key - low) >> shift) + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const Item& item : items) out[starts[((item.key - low) >> shift) + 1]++] = item;
  starts.pop_back();
  return starts;
}

// A stable radix sort from the most significant bits.
// NOLINTNEXTLINE(misc-no-recursion): each level uses up at least five of the 64 bits
void sort_items(Items items, Items spare, const Context& context) {
  if (std::ssize(items) <= short_run) {
    insertion_sort(items);
    return;
  }
  const Indices starts = deal(items, spare);
  if (starts.empty()) return;
  const Chunks chunks{.items = std::ssize(starts) - 1,
                      .size = items.size() > 65'536 ? 4 : std::ssize(starts)};
  parallel_for(context, chunks, [&](Range buckets) {
    const auto part = [&](Items of, Index first, Index end) {
      return of.subspan(starts[first], starts[end] - starts[first]);
    };
    for (Index b = buckets.first; b < buckets.end(); ++b) {
      if (starts[b + 1] - starts[b] <= short_run) continue;
      sort_items(part(spare, b, b + 1), part(items, b, b + 1), Context::serial());
    }
    const Items sorted = part(items, buckets.first, buckets.end());
    std::ranges::copy(part(spare, buckets.first, buckets.end()), sorted.begin());
    insertion_sort(sorted);
  });
}

}  // namespace

Ranking::Ranking(const bool* positive, const double* scores, const double* weights, Index count,
                 const Context& context)
    : items_(count) {
  parallel_for(context, Chunks::plan(count, 8), [&](Range chunk) {
    for (Index i = chunk.first; i < chunk.end(); ++i) {
      // Adding zero turns −0 into +0.
      items_[i] = {.key = flip_positive(std::bit_cast<std::uint64_t>(scores[i] + 0.0)),
                   .weight = (weights == nullptr ? 1 : weights[i]) * (2.0 * positive[i] - 1)};
    }
  });
  if (weights != nullptr) std::erase_if(items_, [](const Item& item) { return item.weight == 0; });
  Scratch<Item> spare(items_.size());
  sort_items(items_, spare, context);
}

template <class Body>
void Ranking::for_thresholds(const Body& body) const {
  double false_positives = 0;
  double true_positives = 0;
  for (std::size_t k = 0; k < items_.size(); ++k) {
    // Exact, and with no branch to mispredict.
    const double size = std::abs(items_[k].weight);
    true_positives += (size + items_[k].weight) / 2;
    false_positives += (size - items_[k].weight) / 2;
    if (k + 1 == items_.size() || items_[k + 1].key != items_[k].key) {
      body(items_[k].key, false_positives, true_positives);
    }
  }
}

Curve Ranking::curve() const {
  Curve curve;
  for (Vector* values : {&curve.threshold, &curve.false_positives, &curve.true_positives}) {
    values->reserve(items_.size());
  }
  for_thresholds([&](std::uint64_t key, double false_positives, double true_positives) {
    curve.threshold.push_back(std::bit_cast<double>(flip_positive(key)));
    curve.false_positives.push_back(false_positives);
    curve.true_positives.push_back(true_positives);
  });
  return curve;
}

Areas Ranking::areas() const {
  Areas areas{};
  for_thresholds([&](std::uint64_t /*key*/, double false_positives, double true_positives) {
    areas.roc += (false_positives - areas.negatives) * (true_positives + areas.positives) / 2;
    areas.precision_recall +=
        (true_positives - areas.positives) * true_positives / (true_positives + false_positives);
    areas.negatives = false_positives;
    areas.positives = true_positives;
  });
  return areas;
}

}  // namespace gdcore
