#pragma once

#include "matrix/centered.hpp"

namespace gdcore {

enum class Output : std::uint8_t {
  scores,
  probabilities,
  log_probabilities,
  scores_by_output  // all rows of the first output, then of the next: for several models at once
};

// Two classes have one score between them, and a probability each.
constexpr Index output_width(Index scores, Output output) {
  return output == Output::scores || output == Output::scores_by_output
             ? scores
             : std::max<Index>(scores, 2);
}

// Predicts blocks of rows for every output, as LossRows lays them out.
class Predictor {
 public:
  Predictor(const Matrix& matrix, const Centering& centering, const Vector& theta)
      : view_(matrix, centering),
        coefficients_{theta.data(), view_.width()},
        offsets_(std::ssize(theta) / view_.width()) {
    for (Index k = 0; k < outputs(); ++k) offsets_[k] = view_.offset(coefficients_[k]);
  }
  // A raw model. Nothing here costs O(p), which one row of hashed features would notice.
  Predictor(const Matrix& matrix, const double* coefficients, Vector intercepts)
      : view_(matrix, uncentered),
        coefficients_{coefficients, matrix.columns()},
        offsets_(std::move(intercepts)) {}

  [[nodiscard]] const Centered& view() const { return view_; }
  [[nodiscard]] Index outputs() const { return std::ssize(offsets_); }

  void operator()(Rows block, double* out, Index stride) const {
    view_.predict(block, coefficients_, offsets_, {out, stride});
  }

 private:
  static inline const Centering uncentered{};

  Centered view_;
  simd::Strided<const double> coefficients_;
  Vector offsets_;
};

// Writes output_width values for each row. Returns whether all scores were finite.
bool predict(const Matrix& matrix, const Predictor& predictor, const Context& context, double* out,
             Output output = Output::scores);

}  // namespace gdcore
