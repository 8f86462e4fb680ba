// Estimates the Hessian from some of the rows, while a gradient pass has them in cache. A row is
// drawn in proportion to its curvature times its square norm, and weighted up to match, so rare
// classes, rare columns and outliers are all but sure to be in.
#pragma once

#include "matrix/gram_builder.hpp"
#include "passes/dataset.hpp"

namespace gdcore {

class HessianSampler {
 public:
  HessianSampler(const Matrix& matrix, const Centering& centering, const Loss& loss,
                 const HessianPlan& plan, Index block_rows);

  static Chunks chunks(const Matrix& matrix, Index outputs, const HessianPlan& plan);

  void add(Range block, const LossRows& rows);
  [[nodiscard]] Hessian finish();

 private:
  // Fills `drawn_` and `boost_`, and returns how many rows were drawn.
  Index draw(Range block, const LossRows& rows);

  Centered view_;
  const Loss& loss_;
  const HessianPlan& plan_;
  double norm_offset_;
  Index stride_;
  std::vector<GramBuilder> builders_;  // for each pair of outputs
  Vector curvature_;                   // likewise
  Vector scores_;
  Vector boost_;
  Vector weights_;
  Indices drawn_;
  Index rows_used_ = 0;
};

}  // namespace gdcore
