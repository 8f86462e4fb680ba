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

// Writes output_width values for each row. Returns whether all scores were finite.
bool predict(const Matrix& matrix, const Centering& centering, const Vector& theta,
             const Context& context, double* out, Output output = Output::scores);

// Predicts blocks of rows for every output, as LossRows lays them out.
class Predictor {
 public:
  Predictor(const Matrix& matrix, const Centering& centering, const Vector& theta)
      : view_(matrix, centering), theta_(theta), offsets_(std::ssize(theta) / view_.width()) {
    for (Index k = 0; k < outputs(); ++k) offsets_[k] = view_.offset(&theta[k * view_.width()]);
  }

  [[nodiscard]] const Centered& view() const { return view_; }
  [[nodiscard]] Index outputs() const { return std::ssize(offsets_); }

  void operator()(Rows block, double* out, Index stride) const {
    for (Index k = 0; k < outputs(); ++k) {
      view_.predict(block, &theta_[k * view_.width()], offsets_[k], out + k * stride);
    }
  }

 private:
  Centered view_;
  const Vector& theta_;
  Vector offsets_;
};

}  // namespace gdcore
