// An approximate inverse of a Hessian, for each output apart. It whitens the densest columns and
// the intercept against each other, and centers and scales the rest, all under the Hessian's
// weights.
#pragma once

#include "linalg/cholesky.hpp"
#include "solvers/problem.hpp"

namespace gdcore {

class Preconditioner {
 public:
  // The columns to whiten: all, if a matrix of that size is allowed.
  static Indices block_for(const Problem& problem);

  // The Hessian is `factor` times that of `grams`, plus a diagonal.
  Preconditioner(const Problem& problem, Indices block, PartialGrams grams, double factor,
                 const Vector& diagonal);

  // From now on, the inverse is that of the Hessian on these coordinates alone.
  void restrict_to(const Indices& coordinates);

  [[nodiscard]] Vector operator()(Vector gradient) const;
  // gᵀ·M⁻¹·g
  [[nodiscard]] double square_norm(const Vector& gradient) const {
    return simd::dot(gradient, (*this)(gradient));
  }
  // The square norm that rounding alone would give a gradient whose rows' derivatives have a mean
  // square of `slope_square` for each unit of curvature.
  [[nodiscard]] double noise(const Vector& theta, double slope_square) const;

 private:
  struct Block {
    Symmetric gram;
    std::optional<Cholesky> factor;
  };

  const Problem& problem_;
  Indices columns_;  // of the blocks, with the intercept last
  std::vector<Block> blocks_;
  // For each coordinate, under the Hessian's weights.
  Vector means_;
  Vector squares_;
  Vector inverse_variances_;  // zero in a block
  Buffer<std::uint8_t> free_;
};

}  // namespace gdcore
