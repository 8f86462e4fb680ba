#include "passes/hessian_sampler.hpp"

#include "runtime/random.hpp"

namespace gdcore {
namespace {

Index pair_count(Index outputs) { return outputs * (outputs + 1) / 2; }

}  // namespace

HessianSampler::HessianSampler(const Matrix& matrix, const Centering& centering, const Loss& loss,
                               const HessianPlan& plan, Index block_rows)
    : view_(matrix, centering),
      loss_(loss),
      plan_(plan),
      norm_offset_(plan.exact() ? 0 : view_.norm_offset(plan.metric)),
      stride_(block_rows),
      curvature_(pair_count(loss.outputs()) * block_rows),
      scores_(block_rows),
      boost_(block_rows),
      weights_(block_rows),
      drawn_(block_rows) {
  builders_.reserve(pair_count(loss.outputs()));
  for (Index pair = 0; pair < pair_count(loss.outputs()); ++pair) {
    builders_.emplace_back(matrix, centering, false);
  }
}

Chunks HessianSampler::chunks(const Matrix& matrix, Index outputs, const HessianPlan& plan) {
  const auto pairs = static_cast<double>(pair_count(outputs));
  const double gram_cost =
      GramBuilder::row_cost(matrix.columns(), matrix.entries_per_row(), matrix.sparse());
  const auto size = static_cast<double>(outputs * (matrix.columns() + 8));
  return Chunks::plan(
      matrix.rows(),
      matrix.row_cost() * static_cast<double>(outputs) + plan.share * pairs * gram_cost,
      2 * size * size, matrix.block_rows());
}

Index HessianSampler::draw(Range block, const LossRows& rows) {
  if (plan_.exact()) {
    std::fill_n(scores_.begin(), block.count, std::numeric_limits<double>::max());
  } else {
    view_.square_norms(block, plan_.metric, norm_offset_, scores_.data());
  }
  // The curvatures of each output with itself come first.
  simd::for_vectors(block.count, [&](Index at, auto part) {
    simd::store(&boost_[at], plan_.chance_per_norm * simd::load_weights(rows.weight, at, part),
                part);
  });
  for (Index k = 0; k < loss_.outputs(); ++k) {
    simd::add_scaled(boost_.data(), plan_.chance_per_score[k], &curvature_[k * rows.stride],
                     block.count);
  }
  simd::for_vectors(block.count, [&](Index at, auto part) {
    simd::store(&scores_[at], simd::load(&scores_[at], part) * simd::load(&boost_[at], part), part);
  });
  for (Index i = 0; i < block.count; ++i) {
    boost_[i] = random_share(1 + 16 * plan_.seed, block.first + i);
  }
  Index count = 0;
  for (Index i = 0; i < block.count; ++i) {
    drawn_[count] = block.first + i;
    count += static_cast<Index>(boost_[i] < scores_[i]);
  }
  for (Index k = 0; k < count; ++k) {
    boost_[k] = simd::max(1 / scores_[drawn_[k] - block.first], 1.0);
  }
  return count;
}

void HessianSampler::add(Range block, const LossRows& rows) {
  loss_.curvature(rows, plan_.caution, curvature_.data());
  const Index count = draw(block, rows);
  rows_used_ += count;
  const Rows drawn = count == block.count ? Rows(block) : Rows({0, count}, drawn_.data(), count);
  for (Index pair = 0; pair < std::ssize(builders_); ++pair) {
    for (Index k = 0; k < count; ++k) {
      weights_[k] = boost_[k] * curvature_[pair * stride_ + drawn_[k] - block.first];
    }
    builders_[pair].add(drawn, {.weight = weights_.data()});
  }
}

Hessian HessianSampler::finish() {
  const Index outputs = loss_.outputs();
  if (outputs == 1) return {.matrix = builders_[0].finish(), .rows_used = rows_used_};
  const Index width = view_.width();
  Symmetric all(outputs * width);
  auto builder = builders_.begin();
  const auto place = [&](Index k, Index l, double sign) {
    const Symmetric part = (builder++)->finish();
    for (Index i = 0; i < width; ++i) {
      for (Index j = 0; j < width; ++j) all[k * width + i][l * width + j] = sign * part.at(i, j);
    }
  };
  for (Index k = 0; k < outputs; ++k) place(k, k, 1);
  for (Index k = 0; k < outputs; ++k) {
    for (Index l = k + 1; l < outputs; ++l) place(k, l, -1);
  }
  return {.matrix = std::move(all), .rows_used = rows_used_};
}

}  // namespace gdcore
