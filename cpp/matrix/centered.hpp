// Z = [X − center, 1] as a view. Parameters θ hold, for each output, a coefficient per column in
// the units of X and then the intercept, which is the prediction at the center.
#pragma once

#include "matrix/matrix.hpp"
#include "simd/arrays.hpp"

namespace gdcore {

// center = shift + rest. Subtracting `rest` from the products afterwards is free, and keeps sparse
// data sparse. For a column far from zero that would lose digits, so its center is in `shift`,
// which is subtracted from each entry. Only a column without zeros can be so far away.
struct Centering {
  Vector center;
  Vector shift;  // empty if it is all zero
  Vector rest;
  double target = 0;  // subtracted from y, for the same reason

  static Centering none(Index columns) { return {Vector(columns), {}, Vector(columns)}; }
};

class Centered {
 public:
  Centered(const Matrix& matrix, const Centering& centering)
      : matrix_(matrix), centering_(centering), shift_(data_or_null(centering.shift)) {}

  [[nodiscard]] Index width() const { return matrix_.columns() + 1; }

  // What `predict` adds to the products of one output.
  [[nodiscard]] double offset(const double* theta) const {
    return theta[matrix_.columns()] - simd::dot(theta, centering_.rest.data(), matrix_.columns());
  }

  // For each output, Z·θ given its offset. `coefficients` need not be followed by intercepts.
  void predict(Rows rows, simd::Strided<const double> coefficients, const Vector& offsets,
               simd::Strided<double> out) const {
    const Index outputs = std::ssize(offsets);
    if (in_blocks(outputs)) matrix_.multiply_each(rows, outputs, coefficients, out);
    for (Index k = 0; k < outputs; ++k) {
      if (!in_blocks(outputs)) matrix_.multiply(rows, shift_, coefficients[k], out[k]);
      simd::for_vectors(rows.count, [values = out[k], offset = offsets[k]](Index at, auto part) {
        simd::store(values + at, simd::load(values + at, part) + simd::Vec(offset), part);
      });
    }
  }

  // For each output, gradient += Zᵀ·d, once `finish` has been called after the last block.
  void accumulate(Rows rows, Index outputs, simd::Strided<const double> d, double* gradient) const {
    if (in_blocks(outputs)) matrix_.accumulate_each(rows, outputs, d, {gradient, width()});
    for (Index k = 0; k < outputs; ++k, gradient += width()) {
      if (!in_blocks(outputs)) matrix_.accumulate(rows, shift_, d[k], gradient);
      gradient[matrix_.columns()] += simd::sum(d[k], rows.count);
    }
  }
  void finish(double* gradient) const {
    simd::add_scaled(gradient, -gradient[matrix_.columns()], centering_.rest.data(),
                     matrix_.columns());
  }

  // What `square_norms` adds to each row: the intercept's part, and a sparse row of zeros.
  [[nodiscard]] double norm_offset(const Vector& metric) const {
    double total = metric[matrix_.columns()];
    for (Index j = 0; matrix_.sparse() && j < matrix_.columns(); ++j) {
      total += metric[j] * centering_.rest[j] * centering_.rest[j];
    }
    return total;
  }

  // out[i] = Σ metric[j]·z[i, j]²
  void square_norms(Range rows, const Vector& metric, double offset, double* out) const {
    matrix_.square_sums(rows, centering_.center.data(), centering_.rest.data(), metric.data(), out);
    for (Index k = 0; k < rows.count; ++k) out[k] = simd::max(out[k] + offset, 0.0);
  }

 private:
  [[nodiscard]] bool in_blocks(Index outputs) const { return outputs > 2 && shift_ == nullptr; }

  const Matrix& matrix_;
  const Centering& centering_;
  const double* shift_;
};

}  // namespace gdcore
