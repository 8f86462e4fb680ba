// The loss, its gradient and its Hessian. Each block of rows is predicted and then accumulated from
// cache, so X comes from memory once.
#include "passes/hessian_sampler.hpp"
#include "passes/predict.hpp"
#include "passes/table.hpp"

namespace gdcore {

Evaluation Table::evaluate(const Loss& loss, const Centering& centering, const Vector& theta,
                           Want want, const HessianPlan* plan) const {
  const Predictor predictor(*matrix_, centering, theta);
  const Index outputs = predictor.outputs();
  const Index width = predictor.view().width();
  const Index merged = want == Want::gradient ? outputs * width : 0;
  const Chunks chunks = plan == nullptr ? row_chunks(*matrix_, outputs, merged)
                                        : HessianSampler::chunks(*matrix_, outputs, *plan);
  Evaluation total = parallel_sum(context_, chunks, [&](Range chunk) {
    const Index stride = std::min(matrix_->block_rows_for(outputs), chunk.count);
    Evaluation part{.sums = {}, .gradient = Vector(merged)};
    Vector prediction(outputs * stride);
    Vector derivative(merged > 0 ? outputs * stride : 0);
    Vector scratch;
    std::optional<HessianSampler> sampler;
    if (plan != nullptr) sampler.emplace(*matrix_, centering, loss, *plan, stride);
    for_pieces(chunk, stride, [&](Range block) {
      Rows lines = block;
      lines.read_twice = merged > 0;
      predictor(lines, prediction.data(), stride);
      const LossRows rows = loss_rows(centering, block, prediction.data(), stride, scratch);
      part.sums += loss.evaluate(rows, merged > 0 ? derivative.data() : nullptr);
      if (merged > 0) {
        predictor.view().accumulate(lines, outputs, {derivative.data(), stride},
                                    part.gradient.data());
      }
      if (!sampler) return;
      sampler->add(block, rows);
      if (width > 256) context_.poll();  // a chunk of such rows takes long
    });
    if (sampler) part.hessian = sampler->finish();
    return part;
  });
  for (Index k = 0; merged > 0 && k < outputs; ++k) {
    predictor.view().finish(&total.gradient[k * width]);
  }
  return total;
}

Evaluation Table::evaluate_constant(const Loss& loss, const Centering& centering,
                                    const Vector& intercepts) const {
  const Index outputs = loss.outputs();
  const Chunks chunks = Chunks::plan(shape_.rows, 4 * static_cast<double>(outputs));
  return parallel_sum(context_, chunks, [&](Range chunk) {
    Evaluation part{.sums = {}, .gradient = Vector(outputs)};
    for_constant_blocks(
        loss, centering, intercepts, chunk,
        [&](Range block, const LossSums& sums, const double* derivative, Index stride) {
          part.sums += sums;
          for (Index k = 0; k < outputs; ++k) {
            part.gradient[k] += simd::sum(derivative + k * stride, block.count);
          }
        });
    return part;
  });
}

void Table::for_constant_blocks(const Loss& loss, const Centering& centering,
                                const Vector& intercepts, Range rows,
                                const ConstantBlockBody& body) const {
  const Index stride = std::min<Index>(rows.count, 512);
  Vector prediction(loss.outputs() * stride);
  for (Index k = 0; k < loss.outputs(); ++k) {
    std::fill_n(prediction.data() + k * stride, stride, intercepts[k]);
  }
  Vector derivative(prediction.size());
  Vector scratch;
  for_pieces(rows, stride, [&](Range block) {
    const LossSums sums = loss.evaluate(
        loss_rows(centering, block, prediction.data(), stride, scratch), derivative.data());
    body(block, sums, derivative.data(), stride);
  });
}

}  // namespace gdcore
