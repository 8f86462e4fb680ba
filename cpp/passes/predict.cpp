#include "passes/predict.hpp"

#include <atomic>

#include "loss/softmax.hpp"
#include "passes/table.hpp"

namespace gdcore {

bool predict(const Matrix& matrix, const Predictor& predictor, const Context& context, double* out,
             Output output) {
  const Index outputs = predictor.outputs();
  const Index width = output_width(outputs, output);
  const Index stride = matrix.block_rows_for(outputs);
  const bool in_place = width == 1 || output == Output::scores_by_output;
  std::atomic<bool> finite = true;
  parallel_for(context, row_chunks(matrix, outputs), [&](Range chunk) {
    Vector by_output(in_place ? 0 : width * stride);
    simd::Vec nan_unless_finite(0.0);
    for_pieces(chunk, stride, [&](Range block) {
      double* rows = out + block.first * width;
      double* scores = in_place ? out + block.first : &by_output[(width - outputs) * stride];
      predictor(block, scores, in_place ? matrix.rows() : stride);
      simd::for_vectors(block.count, [&](Index at, auto part) {
        nan_unless_finite += simd::load(scores + at, part) * simd::Vec(0.0);
      });
      if (in_place) return;
      if (width > outputs) std::fill_n(by_output.begin(), block.count, 0);
      if (output != Output::scores) {
        normalize_scores(by_output.data(), width, block.count, stride,
                         output == Output::log_probabilities);
      }
      for (Index k = 0; k < width; ++k) {
        for (Index i = 0; i < block.count; ++i) rows[i * width + k] = by_output[k * stride + i];
      }
    });
    if (std::isnan(simd::reduce_add(nan_unless_finite))) finite = false;
  });
  return finite;
}

}  // namespace gdcore
