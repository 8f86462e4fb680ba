// The GIL, in threads that may outlive the interpreter.
//
// Python before 3.14 ends such a thread with pthread_exit when it next asks for the GIL. That
// unwinds the stack, which aborts the process at pybind11's guards and in OpenMP's regions. Here
// the thread sleeps until the process ends, as it does in later versions.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>
#include <utility>

namespace gdcore::bindings {

namespace py = pybind11;

// Python's C API throws nothing, so only pthread_exit can reach the handler.
template <class Call>
auto sleeping_at_exit(const Call& call_c_api) {
  try {
    return call_c_api();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

// Null while this thread holds the GIL. Python's own record of it is freed at exit.
inline thread_local PyThreadState* released_state = nullptr;

inline void release_gil() { released_state = PyEval_SaveThread(); }

inline void take_gil() {
  sleeping_at_exit([] { PyEval_RestoreThread(std::exchange(released_state, nullptr)); });
}

class ReleasedGil {
 public:
  ReleasedGil() { release_gil(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { take_gil(); }
};

// Only for the thread that called the core, whether or not it has released the GIL.
class HeldGil {
 public:
  HeldGil() {
    if (was_released_) take_gil();
  }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() {
    if (was_released_) release_gil();
  }

 private:
  bool was_released_ = released_state != nullptr;
};

template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil no_gil;
  return work();
}

// Python code lets go of the GIL now and then, and asks for it again.
template <class... Arguments>
py::object call_python(const py::handle& function, const Arguments&... arguments) {
  const py::tuple packed = py::make_tuple(arguments...);
  PyObject* result =
      sleeping_at_exit([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

}  // namespace gdcore::bindings
