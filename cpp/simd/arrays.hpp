// Operations on whole arrays of doubles.
#pragma once

#include "simd/vec.hpp"

namespace gdcore::simd {

// The sum of term(position, part) over the vectors of an array.
template <class Term>
[[gnu::flatten]] double sum_over(Index length, const Term& term) {
  Vec first(0.0);
  Vec second(0.0);
  for_vectors(length, [&](Index at, auto part) {
    // Swapping the two halves the chain of dependent additions.
    const Vec next = first + term(at, part);
    first = second;
    second = next;
  });
  return reduce_add(first + second);
}

inline double sum(const double* values, Index length) {
  return sum_over(length, [&](Index at, auto part) { return load(values + at, part); });
}

inline double dot(const double* a, const double* b, Index length) {
  return sum_over(length,
                  [&](Index at, auto part) { return load(a + at, part) * load(b + at, part); });
}

inline double dot(const Vector& a, const Vector& b) {
  return dot(a.data(), b.data(), std::ssize(a));
}

// target += factor * source
[[gnu::flatten]] inline void add_scaled(double* target, double factor, const double* source,
                                        Index length) {
  for_vectors(length, [=](Index at, auto part) {
    store(target + at, fma(Vec(factor), load(source + at, part), load(target + at, part)), part);
  });
}

inline void add_scaled(Vector& target, double factor, const Vector& source) {
  add_scaled(target.data(), factor, source.data(), std::ssize(target));
}

inline Vector difference(Vector a, const Vector& b) {
  add_scaled(a, -1, b);
  return a;
}

}  // namespace gdcore::simd

namespace gdcore {

// A vector that `parallel_sum` can merge.
struct Totals : Vector {
  Totals() = default;
  explicit Totals(Index size) : Vector(size) {}
  explicit Totals(Vector values) : Vector(std::move(values)) {}

  Totals& operator+=(const Totals& other) {
    simd::add_scaled(*this, 1, other);
    return *this;
  }
};

}  // namespace gdcore
