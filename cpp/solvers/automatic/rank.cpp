#include "solvers/automatic/rank.hpp"

#include "runtime/random.hpp"
#include "solvers/automatic/normal_equations.hpp"

namespace gdcore {
namespace {

// The least noise, as a share of a column's spread, that each way of measuring can resolve.
template <class Real>
constexpr double product_noise = std::is_same_v<Real, double> ? 1e-11 : 1e-26;
constexpr double null_vector_noise = 1e-24;
constexpr double pass_noise = 1e-26;

// A column with a smaller pivot is nearly a combination of those before it.
constexpr double weak_pivot = 1e-6;

// Under a penalty there is one optimum, whatever type the values were rounded to.
Vector noise_shares(const Problem& problem, double least) {
  Vector shares = problem.spread();
  shares.resize(problem.width());
  for (Index j = 0; j < problem.columns(); ++j) {
    ColumnMoments column = problem.moments->columns[j];
    if (problem.penalty.active()) column.epsilon = 0;
    shares[j] = shares[j] > 0 ? std::max(column.noise() / shares[j], least) : least;
  }
  shares.back() = least;
  return shares;
}

template <class Real>
double noise_of(const Buffer<Real>& combination, const SymmetricOf<Real>& products,
                const Vector& shares) {
  double total = 0;
  for (Index j = 0; j < std::ssize(shares); ++j) {
    total += static_cast<double>(combination[j] * combination[j] * products[j][j]) * shares[j];
  }
  return total;
}

// The mean of (Z·c)², and if wanted the products times c, without the L2 term.
std::pair<double, Vector> measure(const Problem& problem, const Vector& combination, Want want) {
  Evaluation sums = problem.data->evaluate(*make_squared_prediction(), problem.centering,
                                           combination, want, nullptr);
  const double weight = problem.data->shape().weight;
  for (double& value : sums.gradient) value /= 2 * weight;
  return {sums.sums.loss / weight, std::move(sums.gradient)};
}

}  // namespace

template <class Real>
CholeskyOf<Real> factor_by_rank(const Problem& problem, const SymmetricOf<Real>& products) {
  const Vector noise = noise_shares(problem, product_noise<Real>);
  // Only a pivot this small is worth the O(p²) of finding the columns that combine in it.
  const double suspect = std::max(1e-4, 1e7 * std::ranges::max(noise));
  const auto above_noise = [&](const CholeskyOf<Real>& factor, Index position, double share) {
    const Index j = factor.order()[position];
    return share > noise[j] &&
           (share > suspect ||
            share * static_cast<double>(products[j][j]) >
                noise_of(factor.null_vector(position, problem.width()), products, noise));
  };
  // The intercept comes first, and of equal columns the noisier is the one to go.
  const Vector own = noise_shares(problem, pass_noise);
  Indices order = indices_where(problem.width(), [&](Index j) { return problem.metric[j] > 0; });
  std::ranges::sort(order, {},
                    [&](Index j) { return std::pair(j == problem.columns() ? 0 : own[j], j); });

  // Weak columns go last, as under pivoting. Of gross, net and a small fee, the redundant one is
  // then net, and not the fee, which the others give only to a few digits.
  bool postponed = false;
  CholeskyOf<Real> factor(
      products, order, 0,
      [&](const CholeskyOf<Real>& so_far, Index position, double share) {
        const bool independent = above_noise(so_far, position, share);
        const bool waits = independent && share < weak_pivot && !problem.penalty.active();
        postponed = postponed || waits;
        return independent && !waits;
      },
      problem.data->context());
  if (!postponed) return factor;
  order.clear();
  for (const bool strong : {true, false}) {
    for (Index position = 0; position < factor.size(); ++position) {
      if (factor.independent(position) == strong) order.push_back(factor.order()[position]);
    }
  }
  return {products, std::move(order), 0, above_noise, problem.data->context()};
}

template Cholesky factor_by_rank(const Problem&, const Symmetric&);
template CholeskyOf<DoubleDouble> factor_by_rank(const Problem&, const SymmetricOf<DoubleDouble>&);

double condition_number(const Symmetric& products, const Cholesky& factor) {
  Vector direction(products.size());
  for (const Index j : factor.order()) {
    direction[j] = (random_share(3, j) - 0.5) * std::sqrt(products[j][j]);
  }
  double growth = 1;
  for (int iteration = 0; iteration < 3 && factor.size() > 0; ++iteration) {
    direction = factor.solve(direction);
    double size = 0;
    for (const Index j : factor.order()) size += direction[j] * direction[j] * products[j][j];
    growth = std::sqrt(size);
    for (const Index j : factor.order()) direction[j] *= products[j][j] / growth;
  }
  return std::max(growth, 1 / factor.least_pivot());
}

bool are_null(const Problem& problem, const Symmetric& products,
              std::span<const NullVector> nulls) {
  if (nulls.empty()) return true;
  Vector mixture(problem.width());
  for (const auto& [j, values] : nulls) {
    if (products[j][j] <= 0) continue;
    simd::add_scaled(mixture, (1 + random_share(4, j)) / std::sqrt(products[j][j]), values);
  }
  return measure(problem, mixture, Want::value).first <=
         noise_of(mixture, products, noise_shares(problem, null_vector_noise));
}

ColumnSpace::ColumnSpace(const Problem& problem) : ColumnSpace(problem, mean_products(problem)) {}

ColumnSpace::ColumnSpace(const Problem& problem, const Symmetric& products)
    : ColumnSpace(problem, products, factor_by_rank(problem, products)) {}

ColumnSpace::ColumnSpace(const Problem& problem, const Symmetric& products, Cholesky factor)
    : factor_(std::move(factor)), condition_(condition_number(products, factor_)) {
  std::vector<NullVector> candidates = null_vectors(factor_, problem.width());
  sort_out(problem, products, candidates);
}

// By halves, since most are usually redundant.
void ColumnSpace::sort_out(const Problem& problem, const Symmetric& products,
                           std::span<NullVector> candidates) {
  if (candidates.size() == 1) {
    orthogonalize(problem, products, std::move(candidates[0]));
  } else if (are_null(problem, products, candidates)) {
    std::ranges::move(candidates, std::back_inserter(nulls_));
  } else {
    sort_out(problem, products, candidates.first(candidates.size() / 2));
    sort_out(problem, products, candidates.subspan(candidates.size() / 2));
  }
}

void ColumnSpace::orthogonalize(const Problem& problem, const Symmetric& products,
                                NullVector candidate) {
  constexpr int max_rounds = 5;
  const Vector noise = noise_shares(problem, pass_noise);
  Vector& values = candidate.values;
  for (int round = 1;; ++round) {
    auto [square, overlaps] = measure(problem, values, Want::gradient);
    if (square <= noise_of(values, products, noise)) {
      nulls_.push_back(std::move(candidate));
      return;
    }
    for (Index j = 0; j < problem.columns(); ++j) {
      square += problem.penalty.l2[j] * values[j] * values[j];
      overlaps[j] += problem.penalty.l2[j] * values[j];
    }
    const Vector projection = solve(overlaps);
    simd::add_scaled(values, -1, projection);
    if (simd::dot(projection, overlaps) <= 1e-4 * square || round == max_rounds) {
      for (double& value : values) value /= std::sqrt(square);
      faint_.push_back(std::move(values));
      return;
    }
  }
}

Vector ColumnSpace::solve(const Vector& right_side) const {
  Vector solution = factor_.solve(right_side);
  for (const Vector& unit : faint_) simd::add_scaled(solution, simd::dot(unit, right_side), unit);
  return solution;
}

std::vector<Vector> ColumnSpace::basis(Index width) const {
  std::vector<Vector> units;
  for (Index position = 0; position < factor_.size(); ++position) {
    if (!factor_.independent(position)) continue;
    Vector unit(position + 1);
    unit[position] = 1;
    units.push_back(factor_.back_substitute(std::move(unit), width));
  }
  units.insert(units.end(), faint_.begin(), faint_.end());
  return units;
}

GramInverse::GramInverse(const Problem& problem) : diagonal(problem.width()) {
  const Symmetric products = mean_products(problem);
  const ColumnSpace space(problem, products, factor_by_rank(problem, products));
  basis = space.basis(problem.width());
  for (const Vector& unit : basis) {
    for (Index j = 0; const double value : problem.to_raw(unit)) diagonal[j++] += value * value;
  }
  // An error e in a null vector has e[j]² ≤ diagonal[j] · mean (Z·e)². Larger entries are real. The
  // rounding of X mostly averages out of it, but that of the arithmetic does not.
  Vector shares = noise_shares(problem, 0);
  const double averaging = std::sqrt(static_cast<double>(problem.data->shape().rows));
  for (double& share : shares) share = std::max(share / averaging, null_vector_noise);
  const auto count = static_cast<double>(space.nulls().size());
  for (const auto& [column, values] : space.nulls()) {
    const double noise = 4 * count * noise_of(values, products, shares);
    for (Index j = 0; const double value : problem.to_raw(values)) {
      if (value * value > diagonal[j] * noise) diagonal[j] = HUGE_VAL;
      ++j;
    }
    diagonal[column] = HUGE_VAL;
  }
  for (Index j = 0; j < problem.columns(); ++j) {
    if (problem.metric[j] > 0) continue;
    diagonal[j] = HUGE_VAL;
    if (problem.moments->columns[j].mean != 0) diagonal.back() = HUGE_VAL;
  }
}

}  // namespace gdcore
