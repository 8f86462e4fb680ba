#include "linalg/shifted_systems.hpp"

#include "simd/lines.hpp"

namespace gdcore {
namespace {

Vector multiply(const Symmetric& matrix, const Vector& vector, const Context& context) {
  const Index size = std::ssize(vector);
  const Chunks chunks =
      Chunks::plan(size, static_cast<double>(size) / 2, static_cast<double>(size));
  return parallel_sum(context, chunks,
                      [&](Range rows) { return Totals(matrix.part_times(rows, vector)); });
}

// An orthonormal basis in which the matrix is tridiagonal.
class Lanczos {
 public:
  Lanczos(const Symmetric& matrix, Vector start) : matrix_(matrix), next_(std::move(start)) {
    below_.push_back(std::sqrt(simd::dot(next_, next_)));
  }

  [[nodiscard]] Index steps() const { return std::ssize(basis_); }
  [[nodiscard]] double diagonal(Index k) const { return diagonal_[k]; }
  // Between vectors k − 1 and k; the first is the length of the start.
  [[nodiscard]] double coupling(Index k) const { return below_[k]; }

  void step(const Context& context) {
    for (double& value : next_) value /= below_.back();
    basis_.push_back(std::move(next_));
    next_ = multiply(matrix_, basis_.back(), context);
    diagonal_.push_back(simd::dot(next_, basis_.back()));
    simd::add_scaled(next_, -diagonal_.back(), basis_.back());
    if (steps() > 1) simd::add_scaled(next_, -below_.back(), basis_[steps() - 2]);
    // Rounding would soon bring back the directions that have converged.
    Vector overlaps(steps());
    simd::reduce_lines<false>(lines(steps()), simd::NoShift{}, next_.data(), overlaps.data(),
                              simd::itself);
    simd::add_scaled(next_, -1, combine(overlaps));
    below_.push_back(std::sqrt(simd::dot(next_, next_)));
  }

  [[nodiscard]] Vector combine(const Vector& amounts) const {
    Vector sum(next_.size());
    simd::combine_lines(lines(std::ssize(amounts)), simd::NoShift{}, amounts.data(), sum.data(),
                        simd::itself);
    return sum;
  }

 private:
  struct VectorAt {
    const Vector* basis;
    const double* operator()(Index k) const { return basis[k].data(); }
  };
  [[nodiscard]] simd::Lines<VectorAt, simd::LinesAhead> lines(Index count) const {
    return {count, std::ssize(next_), {basis_.data()}, {512}};
  }

  const Symmetric& matrix_;
  std::vector<Vector> basis_;
  Vector next_;
  Vector diagonal_;
  Vector below_;
};

// Gaussian elimination of the shifted tridiagonal system, a row for each step.
struct Elimination {
  double shift;
  double residual;  // signed; its size is that of the whole system's
  Vector pivots;
  Vector solved;

  void extend(const Lanczos& lanczos) {
    const Index k = std::ssize(pivots);
    const double above = k == 0 ? 0 : lanczos.coupling(k) * lanczos.coupling(k) / pivots.back();
    pivots.push_back(lanczos.diagonal(k) + shift - above);
    solved.push_back(residual / pivots.back());
    residual = -lanczos.coupling(k + 1) * solved.back();
  }

  [[nodiscard]] Vector solution(const Lanczos& lanczos) const {
    Vector amounts = solved;
    for (Index k = std::ssize(amounts) - 2; k >= 0; --k) {
      amounts[k] -= lanczos.coupling(k + 1) / pivots[k] * amounts[k + 1];
    }
    return lanczos.combine(amounts);
  }
};

// In units that give the matrix a unit diagonal, to which Cholesky is blind and Lanczos is not.
bool is_accurate(const Symmetric& matrix, double shift, const Vector& x, const Vector& right_side,
                 const Context& context) {
  const Vector product = multiply(matrix, x, context);
  double error = 0;
  double size = 0;
  for (Index j = 0; j < std::ssize(x); ++j) {
    const double diagonal = matrix[j][j] + shift;
    const double residual = product[j] + shift * x[j] - right_side[j];
    error += residual * residual / diagonal;
    size += x[j] * x[j] * diagonal + right_side[j] * right_side[j] / diagonal;
  }
  return error <= 1e-26 * size;
}

}  // namespace

std::vector<Vector> solve_shifted(const Symmetric& matrix, const Vector& right_side,
                                  const Vector& shifts, const Context& context) {
  const Index size = std::ssize(right_side);
  Lanczos lanczos(matrix, right_side);
  std::vector<Elimination> systems;
  for (const double shift : shifts) {
    systems.push_back({.shift = shift, .residual = lanczos.coupling(0)});
  }
  const auto is_open = [&](const Elimination& system) {
    return std::abs(system.residual) > 1e-15 * lanczos.coupling(0);
  };
  const Index steps_per_factorization = 15 + size / 30;
  for (Index open = std::ranges::count_if(systems, is_open);
       lanczos.steps() < std::min(size, open * steps_per_factorization + (open > 0 ? 20 : 0));
       open = std::ranges::count_if(systems, is_open)) {
    lanczos.step(context);
    for (Elimination& system : systems) {
      if (is_open(system)) system.extend(lanczos);
    }
  }
  std::vector<Vector> solutions;
  for (const Elimination& system : systems) {
    Vector x = system.solution(lanczos);
    if (!is_accurate(matrix, system.shift, x, right_side, context)) x.clear();
    solutions.push_back(std::move(x));
  }
  return solutions;
}

}  // namespace gdcore
