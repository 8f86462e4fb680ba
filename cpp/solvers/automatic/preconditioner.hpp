// An approximate inverse of a Hessian, for each output apart. It whitens a block of the densest
// columns and the intercept against each other, and centers and scales the rest, all under the
// Hessian's weights. With a LevelElimination, the rest are its levels, and the inverse is exact.
#pragma once

#include "linalg/cholesky.hpp"
#include "solvers/automatic/elimination.hpp"
#include "solvers/automatic/shared_support.hpp"

namespace gdcore {

// The columns to whiten: all, if a matrix of that size is allowed.
Indices densest_columns(const Problem& problem);

// Which preconditioner a solver uses. The cheap one does until its products have cost as much as an
// elimination would.
class BlockChoice {
 public:
  // `table` has the rows, if they are local.
  BlockChoice(const Problem& problem, const Table* table);

  // The problem that is preconditioned: the solver's own, or that in `basis`, if there is one.
  [[nodiscard]] const Problem& problem() const { return *problem_; }
  [[nodiscard]] const Table* table() const { return table_; }
  [[nodiscard]] const SharedSupportBasis* basis() const { return basis_.get(); }
  [[nodiscard]] const Indices& block() const { return block_; }
  [[nodiscard]] const LevelElimination* elimination() const { return elimination_.get(); }

  // Whether the moments show nearly equal columns that this choice cannot whiten. A small residual
  // is then no evidence.
  [[nodiscard]] bool misses_twins() const;

  // Counts a product. Returns false once, if the choice has changed.
  bool keeps();

 private:
  const Problem* problem_;
  const Table* table_;
  Indices block_;
  std::shared_ptr<const SharedSupportBasis> basis_;
  std::shared_ptr<const LevelElimination> elimination_;
  std::shared_ptr<const LevelElimination> waiting_;
  Index products_ = 0;
};

class Preconditioner {
 public:
  // The Hessian is `factor` times that of the rows, plus a diagonal. Local rows come with weights.
  Preconditioner(const BlockChoice& choice, const HessianAt& at, double factor,
                 const Vector& diagonal);
  Preconditioner(const BlockChoice& choice, const Table::Weigh& weigh, double factor,
                 Vector diagonal);

  [[nodiscard]] bool follows(const BlockChoice& choice) const {
    return levels_.empty() == (choice.elimination() == nullptr);
  }

  // From now on, the inverse is that of the Hessian on these coordinates alone.
  void restrict_to(const Indices& coordinates);

  [[nodiscard]] Vector operator()(Vector gradient) const;
  // gᵀ·M⁻¹·g
  [[nodiscard]] double square_norm(const Vector& gradient) const {
    return simd::dot(gradient, (*this)(gradient));
  }
  // The square norm that rounding alone would give a gradient whose rows' derivatives have a mean
  // square of `slope_square` for each unit of curvature.
  [[nodiscard]] double noise(const Vector& theta, const Centering& centering,
                             double slope_square) const;

 private:
  struct Block {
    Symmetric gram;
    std::shared_ptr<const Matrix> cross;  // see LevelElimination::cross_products
    std::optional<Cholesky> factor;
  };

  void adopt(PartialGrams grams, double factor, const Vector& diagonal);
  void factorize(Block& block, Index first) const;
  // For one output, and for X − shift.
  void solve_apart(const Block& block, Index first, double* values) const;
  void solve_jointly(const Block& block, Index first, double* values) const;
  [[nodiscard]] Vector level_weights(Index first) const;

  const Problem& problem_;
  const SharedSupportBasis* basis_ = nullptr;
  Indices columns_;  // of the blocks, with the intercept last
  Indices levels_;
  std::vector<Block> blocks_;
  // For each coordinate, under the Hessian's weights.
  Vector means_;
  Vector squares_;
  Vector inverse_variances_;  // zero in a block
  Buffer<std::uint8_t> free_;
};

}  // namespace gdcore
