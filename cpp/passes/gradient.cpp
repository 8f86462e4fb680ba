// The loss and its gradient. Each block of rows is predicted and then accumulated from cache, so X
// comes from memory once.
#include "passes/predict.hpp"
#include "passes/table.hpp"

namespace gdcore {

Evaluation Table::evaluate(const Loss& loss, const Centering& centering, const Vector& theta,
                           Want want) const {
  const Predictor predictor(*matrix_, centering, theta);
  const Index outputs = predictor.outputs();
  const Index width = predictor.view().width();
  const Index merged = want == Want::gradient ? outputs * width : 0;
  Evaluation total =
      parallel_sum(context_, row_chunks(*matrix_, outputs, merged), [&](Range chunk) {
        const Index stride = std::min(matrix_->block_rows(), chunk.count);
        Evaluation part{.sums = {}, .gradient = Vector(merged)};
        Vector prediction(outputs * stride);
        Vector derivative(merged > 0 ? outputs * stride : 0);
        Vector scratch;
        for_pieces(chunk, stride, [&](Range block) {
          predictor(block, prediction.data(), stride);
          part.sums += loss.evaluate({.count = block.count,
                                      .stride = stride,
                                      .prediction = prediction.data(),
                                      .target = block_targets(centering, block, scratch),
                                      .weight = advance_or_null(weights(), block.first)},
                                     merged > 0 ? derivative.data() : nullptr);
          for (Index k = 0; merged > 0 && k < outputs; ++k) {
            predictor.view().accumulate(block, &derivative[k * stride], &part.gradient[k * width]);
          }
        });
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
  const Index stride = std::min<Index>(shape_.rows, 512);
  Vector prediction(outputs * stride);
  for (Index k = 0; k < outputs; ++k) std::fill_n(&prediction[k * stride], stride, intercepts[k]);
  const Chunks chunks = Chunks::plan(shape_.rows, 4 * static_cast<double>(outputs));
  return parallel_sum(context_, chunks, [&](Range chunk) {
    Evaluation part{.sums = {}, .gradient = Vector(outputs)};
    Vector derivative(outputs * stride);
    Vector scratch;
    for_pieces(chunk, stride, [&](Range block) {
      part.sums += loss.evaluate({.count = block.count,
                                  .stride = stride,
                                  .prediction = prediction.data(),
                                  .target = block_targets(centering, block, scratch),
                                  .weight = advance_or_null(weights(), block.first)},
                                 derivative.data());
      for (Index k = 0; k < outputs; ++k) {
        part.gradient[k] += simd::sum(&derivative[k * stride], block.count);
      }
    });
    return part;
  });
}

}  // namespace gdcore
