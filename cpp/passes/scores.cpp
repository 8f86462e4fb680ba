#include "passes/scores.hpp"

#include <numeric>

#include "simd/arrays.hpp"

namespace gdcore {
namespace {

// Σ weight·term(position, part)
template <class Term>
double weighted_sum(const double* weights, Index count, const Context& context, const Term& term) {
  return parallel_sum(context, Chunks::plan(count, 3), [&](Range chunk) {
    return simd::sum_over(chunk.count, [&](Index at, auto part) {
      return simd::load_weights(weights, chunk.first + at, part) * term(chunk.first + at, part);
    });
  });
}

}  // namespace

double sum_errors(Error kind, const double* target, const double* prediction, const double* weights,
                  Index count, const Context& context) {
  using simd::load, simd::Vec;
  return weighted_sum(weights, count, context, [=](Index at, auto part) {
    const Vec error = simd::abs(load(target + at, part) - load(prediction + at, part));
    if (kind != Error::relative) return kind == Error::squared ? error * error : error;
    const auto counts = simd::load_weights(weights, at, part) > Vec(0.0);
    return error / simd::select(counts, simd::abs(load(target + at, part)), Vec(1.0));
  });
}

double sum_deviations(const double* values, const double* weights, Index count,
                      const Context& context) {
  using simd::load, simd::Vec;
  const double origin =
      values[weights == nullptr ? 0 : std::find_if(weights, weights + count - 1, [](double w) {
                                        return w > 0;
                                      }) - weights];
  const double weight = weights == nullptr ? static_cast<double>(count) : simd::sum(weights, count);
  const double mean = origin + weighted_sum(weights, count, context, [=](Index at, auto part) {
                                 return load(values + at, part) - Vec(origin);
                               }) / weight;
  return weighted_sum(weights, count, context, [=](Index at, auto part) {
    const Vec distance = load(values + at, part) - Vec(mean);
    return distance * distance;
  });
}

template <class Label>
Vector tally(const Label* actual, const Label* predicted, const double* weights, Index count,
             Index classes, const Context& context) {
  const Chunks chunks = Chunks::plan(count, 8, 3 * static_cast<double>(classes));
  return parallel_sum(context, chunks, [&](Range chunk) {
    Totals totals(3 * classes);
    for (Index i = chunk.first; i < chunk.end(); ++i) {
      const double weight = weights == nullptr ? 1 : weights[i];
      totals[actual[i]] += weight;
      totals[classes + predicted[i]] += weight;
      totals[2 * classes + actual[i]] += weight * static_cast<double>(actual[i] == predicted[i]);
    }
    return totals;
  });
}

template <class Label>
LogLoss sum_log_loss(const Label* actual, const double* probabilities, const double* weights,
                     Index count, Index width, double margin, const Context& context) {
  using simd::Vec;
  return parallel_sum(context, Chunks::plan(count, 16 + 2.0 * width), [&](Range chunk) {
    LogLoss result;
    std::array<double, 512> own{};
    for_pieces(chunk, std::ssize(own), [&](Range block) {
      const double* rows = probabilities + block.first * width;
      const Label* labels = actual + block.first;
      Index in_range = 0;
      for (Index k = 0; k < block.count * width; ++k) {
        in_range += Index{rows[k] >= 0} * Index{rows[k] <= 1};
      }
      result.out_of_range += block.count * width - in_range;
      for (Index k = 0; width == 1 && k < block.count; ++k) {
        own[k] = std::abs(static_cast<double>(1 - labels[k]) - rows[k]);
      }
      double worst = result.worst_total;
      for (Index k = 0; width > 1 && k < block.count; ++k) {
        own[k] = rows[k * width + labels[k]];
        worst = simd::max(std::abs(std::accumulate(rows + k * width, rows + (k + 1) * width, -1.0)),
                          worst);
      }
      result.worst_total = worst;
      result.sum -= simd::sum_over(block.count, [&](Index at, auto part) {
        return simd::load_weights(weights, block.first + at, part) *
               xsimd::log(simd::clip(simd::load(&own[at], part), Vec(margin), Vec(1 - margin)));
      });
    });
    return result;
  });
}

template Vector tally(const std::uint8_t*, const std::uint8_t*, const double*, Index, Index,
                      const Context&);
template Vector tally(const Index*, const Index*, const double*, Index, Index, const Context&);
template LogLoss sum_log_loss(const std::uint8_t*, const double*, const double*, Index, Index,
                              double, const Context&);
template LogLoss sum_log_loss(const Index*, const double*, const double*, Index, Index, double,
                              const Context&);

}  // namespace gdcore
