#include "passes/predict.hpp"

#include <atomic>

#include "passes/table.hpp"

namespace gdcore {

bool predict(const Matrix& matrix, const Centering& centering, const Vector& theta,
             const Context& context, double* out) {
  const Predictor predictor(matrix, centering, theta);
  const Index outputs = predictor.outputs();
  const Index stride = std::min(matrix.block_rows(), matrix.rows());
  std::atomic<bool> finite = true;
  parallel_for(context, row_chunks(matrix, outputs), [&](Range chunk) {
    Vector by_output(outputs == 1 ? 0 : outputs * stride);
    for_pieces(chunk, stride, [&](Range block) {
      double* rows = out + block.first * outputs;
      predictor(block, outputs == 1 ? rows : by_output.data(), stride);
      for (Index k = 0; outputs > 1 && k < outputs; ++k) {
        for (Index i = 0; i < block.count; ++i) rows[i * outputs + k] = by_output[k * stride + i];
      }
      const double nan_unless_finite = simd::sum_over(
          block.count * outputs,
          [=](Index at, auto part) { return simd::load(rows + at, part) * simd::Vec(0.0); });
      if (std::isnan(nan_unless_finite)) finite = false;
    });
  });
  return finite;
}

}  // namespace gdcore
