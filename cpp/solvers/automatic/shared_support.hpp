// Sparse columns with entries in the same rows, such as a level and that level times a date, can be
// made orthogonal to each other without any fill.
#pragma once

#include "passes/table.hpp"
#include "solvers/problem.hpp"

namespace gdcore {

class SharedSupportBasis {
 public:
  // Gram-Schmidt on the columns that nearly depend on others of their support. Groups that lie
  // within `whitened` are left to the preconditioner.
  SharedSupportBasis(const Problem& problem, const Table& table, const Indices& whitened);

  // On X in this basis, B. Null if no column had to change.
  [[nodiscard]] const Problem* problem() const { return problem_ ? &*problem_ : nullptr; }

  // For all outputs: B·θ, Bᵀ·g, and the diagonal of Bᵀ·diag(d)·B.
  [[nodiscard]] Vector times(const Vector& theta) const;
  [[nodiscard]] Vector transposed_times(const Vector& gradient) const;
  [[nodiscard]] Vector diagonal_of(const Vector& diagonal) const;

 private:
  // The new column is the old one plus `amounts` of the old columns `others`.
  struct Change {
    Index column;
    Indices others;
    Vector amounts;
  };

  void orthogonalize(const Problem& problem, const Indices& group);

  // Calls add(values, a changed coordinate, one of its others, the amount).
  template <class Add>
  Vector changed(Vector values, const Add& add) const;

  // X by columns.
  Vector values_;
  Indices rows_;
  Indices starts_;
  std::vector<Change> changes_;
  std::shared_ptr<const Table> table_;
  std::optional<Problem> problem_;
};

}  // namespace gdcore
