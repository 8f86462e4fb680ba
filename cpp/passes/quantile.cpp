#include "passes/quantile.hpp"

#include "passes/table.hpp"
#include "runtime/random.hpp"

namespace gdcore {
namespace {

// The value at which the cumulative weight reaches `wanted`. If it does so within `slack` at the
// end of a value, the midpoint to the next: the median of an even count.
double select_weight(Buffer<Weighted>& items, double wanted, double slack) {
  auto first = items.begin();
  auto end = items.end();
  while (end - first > 1) {
    const auto middle = first + (end - first) / 2;
    std::ranges::nth_element(first, middle, end, {}, &Weighted::value);
    double weight = 0;
    for (auto item = first; item != middle; ++item) weight += item->weight;
    if (weight >= wanted - slack) {
      end = middle;
    } else {
      wanted -= weight;
      first = middle;
    }
  }
  if (end == items.end() || first->weight > wanted + slack) return first->value;
  return (first->value + std::ranges::min_element(end, items.end(), {}, &Weighted::value)->value) /
         2;
}

Bracket scan(const Vector& values, const double* weights, Window window, Range chunk) {
  using simd::Vec;
  Bracket found;
  Bracket::Sums& sums = found.sums;
  Vec next(HUGE_VAL);
  sums.below = simd::sum_over(chunk.count, [&](Index at, auto part) {
    const Vec value = simd::load(&values[chunk.first + at], part);
    const Vec weight = simd::load_weights(weights, chunk.first + at, part);
    next =
        simd::select(value > Vec(window.high) && weight > Vec(0.0), simd::min(next, value), next);
    return simd::select(value < Vec(window.low), weight, Vec(0.0));
  });
  sums.next = xsimd::reduce_min(next);
  std::array<Weighted, 256> within{};
  for_pieces(chunk, std::ssize(within), [&](Range piece) {
    Index count = 0;
    for (Index i = piece.first; i < piece.end(); ++i) {
      const Weighted item{values[i], weights == nullptr ? 1 : weights[i]};
      within[count] = item;
      // No branch, since its outcome would be random.
      count += Index{item.value >= window.low} * Index{item.value <= window.high} *
               Index{item.weight > 0};
    }
    std::for_each_n(within.begin(), count, [&](Weighted item) {
      if (item.value == window.low || item.value == window.high) {
        (item.value == window.low ? sums.at_low : sums.at_high) += item.weight;
        return;
      }
      sums.between += item.weight;
      found.inside.push_back(item);
    });
  });
  sums.count = static_cast<double>(found.inside.size());
  return found;
}

// Keeps a share of the values inside, which then stand for the weight of all.
template <class ItemAt>
void thin(Bracket& found, double share, const ItemAt& item_at) {
  const auto count = static_cast<Index>(found.sums.count);
  Buffer<Weighted> kept;
  double weight = 0;
  for (const Index i : spread_sample(count, std::llround(std::ceil(share * found.sums.count)), 0)) {
    if (const Weighted item = item_at(i); item.weight > 0 && !std::isnan(item.value)) {
      kept.push_back(item);
      weight += item.weight;
    }
  }
  for (Weighted& item : kept) item.weight *= found.sums.between / weight;
  found.inside = std::move(kept);
}

}  // namespace

Bracket& Bracket::operator+=(const Bracket& other) {
  sums.below += other.sums.below;
  sums.at_low += other.sums.at_low;
  sums.between += other.sums.between;
  sums.at_high += other.sums.at_high;
  sums.count += other.sums.count;
  sums.next = std::min(sums.next, other.sums.next);
  append(inside, other.inside);
  return *this;
}

Bracket bracket(const Vector& values, const double* weights, Window window,
                const Context& context) {
  const Index size = std::ssize(values);
  if (window.share < 1 && std::isinf(window.low) && std::isinf(window.high)) {
    const auto count = static_cast<double>(size);
    Bracket all{
        .sums = {.between = weights == nullptr ? count : simd::sum(weights, size), .count = count}};
    thin(all, window.share,
         [&](Index i) { return Weighted{values[i], weights == nullptr ? 1 : weights[i]}; });
    if (!all.inside.empty()) return all;
  }
  Bracket found = parallel_sum(context, Chunks::plan(size, 8),
                               [&](Range chunk) { return scan(values, weights, window, chunk); });
  if (window.share < 1) thin(found, window.share, [&](Index i) { return found.inside[i]; });
  return found;
}

double weighted_quantile(Index count, double weight, double level, double affordable,
                         const std::function<Bracket(Window)>& bracket_of) {
  const double slack = 1e-12 * weight;
  const double sample =
      std::clamp(std::pow(static_cast<double>(count), 2.0 / 3), affordable / 2, 1e5);
  const auto window_for = [&](double low, double high, double expected) {
    const bool few =
        expected <= std::max(affordable, std::isinf(low) && std::isinf(high) ? 0 : 8 * sample);
    return Window{.low = low, .high = high, .share = few ? 1 : sample / expected};
  };
  // The last window that was seen to hold the answer.
  Window sure = window_for(-HUGE_VAL, HUGE_VAL, static_cast<double>(count));
  Window window = sure;
  for (int round = 0; round < 100; ++round) {  // only values that are NaN take more than a few
    auto [sums, items] = bracket_of(window);
    const double wanted = level * weight - sums.below;
    if (wanted <= slack && sums.below > 0) {
      window = {.low = sure.low, .high = window.low, .share = sure.share};
      continue;
    }
    if (wanted > sums.at_low + sums.between + sums.at_high + slack) {
      window = {.low = window.high, .high = sure.high, .share = sure.share};
      continue;
    }
    const bool complete = static_cast<double>(items.size()) >= sums.count;
    const double margin = 1.75 * sums.between / std::sqrt(items.size() + 1);  // 3.5 standard errors
    const double per_item = sums.count / static_cast<double>(items.size() + 1);
    if (sums.at_low > 0) items.push_back({window.low, sums.at_low});
    if (sums.at_high > 0) items.push_back({window.high, sums.at_high});
    if (complete || wanted < sums.at_low - slack || wanted > sums.at_low + sums.between + slack) {
      if (sums.next < HUGE_VAL) items.push_back({sums.next, 2 * slack});
      return items.empty() ? std::nan("") : select_weight(items, wanted, slack);
    }
    sure = window_for(window.low, window.high, sums.count);
    const double low =
        wanted - margin > sums.at_low ? select_weight(items, wanted - margin, 0) : sure.low;
    const double high = wanted + margin < sums.at_low + sums.between
                            ? select_weight(items, wanted + margin, 0)
                            : sure.high;
    const auto kept = std::ranges::count_if(
        items, [&](Weighted item) { return item.value > low && item.value < high; });
    window = window_for(low, high, per_item * static_cast<double>(kept + 1));
  }
  return std::nan("");
}

Vector Table::residuals(const Centering& centering, const Vector& theta, Residual kind) const {
  Vector residuals = theta.empty() ? Vector(shape_.rows) : multiply(centering, theta);
  const double* targets = target();
  for (Index i = 0; i < shape_.rows; ++i) {
    const double residual = (targets[i] - centering.target) - residuals[i];
    residuals[i] = kind == Residual::absolute_value ? std::abs(residual) : residual;
  }
  return residuals;
}

double Table::residual_quantile(const Centering& centering, const Vector& theta, Residual kind,
                                double level) const {
  const Vector values = residuals(centering, theta, kind);
  return weighted_quantile(shape_.rows, shape_.weight, level, 1000, [&](Window window) {
    return bracket(values, weights(), window, context_);
  });
}

}  // namespace gdcore
