#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/gil.hpp"
#include "solvers/fit.hpp"

namespace gdcore::bindings {

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

// A matrix, and the Python objects that own its memory.
struct BoundMatrix {
  std::shared_ptr<const Matrix> matrix;
  py::object owner;
  Epsilons epsilons;
};

// X, y and weights.
using Arrays = std::tuple<const BoundMatrix&, Doubles, std::optional<Doubles>>;
// As in `gdcore._moments`.
using MomentArrays = std::tuple<Doubles, Doubles, Doubles>;

inline const double* data_of(const std::optional<Doubles>& array) {
  return array ? array->data() : nullptr;
}

inline Table table_of(const Arrays& arrays, const Context& context) {
  const auto& [matrix, target, weights] = arrays;
  return {matrix.matrix, borrow(target.data()), borrow(data_of(weights)), context, matrix.epsilons};
}

// Arrays, or a `gdcore._partitions.Partitions`. It must outlive the result.
std::unique_ptr<Dataset> dataset_of(const py::handle& rows, const Context& context);

Moments moments_of(const MomentArrays& arrays);
FitOptions options_of(const py::handle& options);
py::tuple tuple_of(FitResult result);

template <class T>
T field(const py::handle& object, const char* name) {
  return object.attr(name).cast<T>();
}

inline Vector vector_of(const Doubles& array) {
  return {array.data(), array.data() + array.size()};
}

// Hands a long vector's memory over, and copies a short one.
inline Doubles array_of(Vector values) {
  if (values.size() < 4096) return Doubles(std::ssize(values), values.data());
  auto owner = std::make_unique<Vector>(std::move(values));
  const py::capsule capsule(owner.get(), [](void* owned) { delete static_cast<Vector*>(owned); });
  const Vector& owned = *owner.release();
  return Doubles(std::ssize(owned), owned.data(), capsule);
}

// For arrays that are attributes of a fitted object, which a user can replace.
template <class... Array>
void require_sizes(Index size, const Array&... arrays) {
  if (((arrays.size() != size) || ...)) {
    throw std::invalid_argument("The fitted attributes do not match the columns of X.");
  }
}

template <class Narrow, class Wide, class Body>
auto with_type(const py::array& array, const Body& body) {
  return array.itemsize() == sizeof(Narrow) ? body(static_cast<const Narrow*>(array.data()))
                                            : body(static_cast<const Wide*>(array.data()));
}

// Checks for Ctrl-C, taking the GIL for as long as that needs.
Context interruptible_context(int threads);

void bind_matrix(py::module_& module);
void bind_models(py::module_& module);
void bind_partitions(py::module_& module);
void bind_scores(py::module_& module);
void bind_statistics(py::module_& module);
void bind_stream(py::module_& module);

}  // namespace gdcore::bindings
