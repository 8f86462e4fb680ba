#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "matrix/matrix.hpp"

namespace gdcore::bindings {

namespace py = pybind11;

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

// A matrix, and the Python objects that own its memory.
struct BoundMatrix {
  std::shared_ptr<const Matrix> matrix;
  py::object owner;
};

// Checks for Ctrl-C, taking the GIL for as long as that needs.
Context interruptible_context(int threads);

void bind_matrix(py::module_& module);
void bind_models(py::module_& module);

}  // namespace gdcore::bindings
