// Bounded copies of some rows or columns, for solvers to work on in cache.
#include "passes/predict.hpp"
#include "passes/table.hpp"
#include "runtime/random.hpp"

namespace gdcore {
namespace {

struct Drawn {
  Indices rows;
  Vector weights;

  Drawn& operator+=(const Drawn& other) {
    append(rows, other.rows);
    append(weights, other.weights);
    return *this;
  }
};

Shared<double> taken(const double* values, const Indices& rows) {
  if (values == nullptr) return nullptr;
  Vector copy(rows.size());
  std::ranges::transform(rows, copy.begin(), [&](Index i) { return values[i]; });
  return share(std::move(copy));
}

}  // namespace

std::shared_ptr<Table> Table::take_rows(const Indices& rows) const {
  return std::make_shared<Table>(matrix_->take_rows(Rows(rows), context_), taken(target(), rows),
                                 taken(weights(), rows), context_, epsilons_);
}

std::shared_ptr<Table> Table::take_columns(const Indices& columns) const {
  Epsilons epsilons{.common = epsilons_.common};
  if (!epsilons_.by_column.empty()) {
    for (const Index j : columns) epsilons.by_column.push_back(epsilons_[j]);
  }
  return with_matrix(matrix_->take_columns(columns, context_), std::move(epsilons));
}

std::shared_ptr<Table> Table::with_matrix(std::shared_ptr<const Matrix> matrix,
                                          Epsilons epsilons) const {
  return std::make_shared<Table>(std::move(matrix), target_, weights_, context_,
                                 std::move(epsilons));
}

DrawRates DrawRates::for_sample(Index count, Vector pulls, double weight) {
  const double per_output = 0.7 * static_cast<double>(count) / static_cast<double>(pulls.size());
  for (double& value : pulls) value = value > 0 ? per_output / value : 0;
  return {.per_pull = std::move(pulls), .per_weight = 0.3 * static_cast<double>(count) / weight};
}

std::shared_ptr<Table> Table::sample_rows(Index count, const Loss& loss, const Centering& centering,
                                          const Vector& intercepts) const {
  return draw_rows(
      loss, centering, intercepts,
      DrawRates::for_sample(count, sum_pulls(loss, centering, intercepts), shape_.weight), 0);
}

Totals Table::sum_pulls(const Loss& loss, const Centering& centering,
                        const Vector& intercepts) const {
  const Index outputs = loss.outputs();
  return parallel_sum(
      context_, Chunks::plan(shape_.rows, 8 * static_cast<double>(outputs)), [&](Range chunk) {
        Totals part(outputs);
        for_constant_blocks(
            loss, centering, intercepts, chunk,
            [&](Range block, const LossSums& /*sums*/, const double* derivative, Index stride) {
              for (Index k = 0; k < outputs; ++k) {
                part[k] += simd::sum_over(block.count, [&](Index at, auto lanes) {
                  return simd::abs(simd::load(derivative + k * stride + at, lanes));
                });
              }
            });
        return part;
      });
}

std::shared_ptr<Table> Table::draw_rows(const Loss& loss, const Centering& centering,
                                        const Vector& intercepts, const DrawRates& rates,
                                        Index seed) const {
  const Index outputs = loss.outputs();
  const Chunks chunks = Chunks::plan(shape_.rows, 8 * static_cast<double>(outputs));
  Drawn drawn = parallel_sum(context_, chunks, [&](Range chunk) {
    Drawn part;
    Vector draws;
    Vector chances;
    for_constant_blocks(
        loss, centering, intercepts, chunk,
        [&](Range block, const LossSums& /*sums*/, const double* derivative, Index stride) {
          draws.resize(block.count);
          chances.resize(block.count);
          for (Index k = 0; k < block.count; ++k) {
            draws[k] = random_share(2 + 16 * seed, block.first + k);
          }
          simd::for_vectors(block.count, [&](Index at, auto lanes) {
            simd::Vec chance =
                rates.per_weight * simd::load_weights(weights(), block.first + at, lanes);
            for (Index k = 0; k < outputs; ++k) {
              chance +=
                  rates.per_pull[k] * simd::abs(simd::load(derivative + k * stride + at, lanes));
            }
            simd::store(&chances[at], chance, lanes);
          });
          for (Index k = 0; k < block.count; ++k) {
            const double chance = chances[k];
            if (draws[k] >= chance) continue;
            const double weight = weights() == nullptr ? 1 : weights()[block.first + k];
            part.rows.push_back(block.first + k);
            part.weights.push_back(weight / std::min(chance, 1.0));
          }
        });
    return part;
  });
  return std::make_shared<Table>(matrix_->take_rows(Rows(drawn.rows), context_),
                                 taken(target(), drawn.rows), share(std::move(drawn.weights)),
                                 context_);
}

std::shared_ptr<Table> Table::rows_near_fit(const Centering& centering,
                                            const std::vector<Vector>& thetas, double distance,
                                            Index most) const {
  Vector all;
  for (const Vector& theta : thetas) append(all, theta);
  const Predictor predictor(*matrix_, centering, all);
  const Drawn near =
      parallel_sum(context_, row_chunks(*matrix_, predictor.outputs()), [&](Range chunk) {
        const Index stride = std::min(matrix_->block_rows(), chunk.count);
        Vector prediction(predictor.outputs() * stride);
        Drawn part;
        for_pieces(chunk, stride, [&](Range block) {
          predictor(block, prediction.data(), stride);
          for (Index k = 0, i = block.first; k < block.count; ++k, ++i) {
            double low = prediction[k];
            double high = low;
            for (Index at = k + stride; at < std::ssize(prediction); at += stride) {
              low = simd::min(low, prediction[at]);
              high = simd::max(high, prediction[at]);
            }
            const double y = target()[i] - centering.target;
            if (simd::max(low - y, y - high) <= distance && (!weights_ || weights()[i] > 0)) {
              part.rows.push_back(i);
            }
          }
        });
        return part;
      });
  return std::ssize(near.rows) > most ? nullptr : take_rows(near.rows);
}

}  // namespace gdcore
