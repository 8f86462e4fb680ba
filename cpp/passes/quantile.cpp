// Weighted quantiles of residuals. A sample brackets the answer, so that few values need selecting.
#include "passes/table.hpp"
#include "runtime/random.hpp"

namespace gdcore {
namespace {

struct Weighted {
  double value;
  double weight;

  bool operator<(const Weighted& other) const { return value < other.value; }
};

struct Bracket {
  double weight_below = 0;
  double weight_inside = 0;
  Buffer<Weighted> inside;

  Bracket& operator+=(const Bracket& other) {
    weight_below += other.weight_below;
    weight_inside += other.weight_inside;
    inside.insert(inside.end(), other.inside.begin(), other.inside.end());
    return *this;
  }
};

// The value at which the cumulative weight reaches `wanted`. If it does so within `slack` at the
// end of a value, the midpoint to the next: the median of an even count.
double select_weight(Buffer<Weighted>& items, double wanted, double slack) {
  auto first = items.begin();
  auto end = items.end();
  while (end - first > 1) {
    const auto middle = first + (end - first) / 2;
    std::nth_element(first, middle, end);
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
  return (first->value + std::min_element(end, items.end())->value) / 2;
}

Bracket collect(const Vector& values, const double* weights, double low, double high,
                const Context& context) {
  return parallel_sum(context, Chunks::plan(std::ssize(values), 8), [&](Range chunk) {
    Bracket bracket;
    bracket.weight_below = simd::sum_over(chunk.count, [&](Index at, auto part) {
      return simd::select(simd::load(&values[chunk.first + at], part) < simd::Vec(low),
                          simd::load_weights(weights, chunk.first + at, part), simd::Vec(0.0));
    });
    std::array<Weighted, 256> found{};
    for_pieces(chunk, std::ssize(found), [&](Range piece) {
      Index count = 0;
      for (Index i = piece.first; i < piece.end(); ++i) {
        const Weighted item{values[i], weights == nullptr ? 1 : weights[i]};
        found[count] = item;
        // No branch, since its outcome would be random.
        count += Index{item.value >= low} * Index{item.value <= high} * Index{item.weight > 0};
      }
      bracket.inside.insert(bracket.inside.end(), found.begin(), found.begin() + count);
    });
    for (const Weighted& item : bracket.inside) bracket.weight_inside += item.weight;
    return bracket;
  });
}

double weighted_quantile(const Vector& values, const double* weights, double total_weight,
                         double level, const Context& context) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double wanted = level * total_weight;
  const double slack = 1e-12 * total_weight;
  const auto size = static_cast<double>(values.size());
  if (size > 2000) {
    Buffer<Weighted> sample;
    double sample_weight = 0;
    const auto count = static_cast<Index>(std::pow(size, 2.0 / 3));
    for (const Index i : spread_sample(std::ssize(values), count, 0)) {
      sample.push_back({values[i], weights == nullptr ? 1 : weights[i]});
      sample_weight += sample.back().weight;
    }
    const double margin = 1.75 / std::sqrt(count);  // 3.5 standard errors
    const auto bound = [&](double share, double outside) {
      return share > 0 && share < 1 ? select_weight(sample, share * sample_weight, 0) : outside;
    };
    Bracket bracket = collect(values, weights, bound(level - margin, -infinity),
                              bound(level + margin, infinity), context);
    const double within = wanted - bracket.weight_below;
    if (within > slack && within < bracket.weight_inside - slack) {
      return select_weight(bracket.inside, within, slack);
    }
  }
  Bracket all = collect(values, weights, -infinity, infinity, context);
  return all.inside.empty() ? std::nan("") : select_weight(all.inside, wanted, slack);
}

}  // namespace

double Table::residual_quantile(const Centering& centering, const Vector& theta, Residual kind,
                                double level) const {
  Vector residuals = theta.empty() ? Vector(shape_.rows) : multiply(centering, theta);
  const double* targets = target();
  for (Index i = 0; i < shape_.rows; ++i) {
    const double residual = (targets[i] - centering.target) - residuals[i];
    residuals[i] = kind == Residual::absolute_value ? std::abs(residual) : residual;
  }
  return weighted_quantile(residuals, weights(), shape_.weight, level, context_);
}

}  // namespace gdcore
