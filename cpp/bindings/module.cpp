// The extension module. One is built per instruction set, each under its own GDCORE_MODULE name.
#include <xsimd/xsimd.hpp>

#include "bindings/bindings.hpp"
#include "passes/moments.hpp"
#include "solvers/descent/loops.hpp"

namespace gdcore::bindings {

Context interruptible_context(int threads) {
  return {threads, [] {
            const HeldGil gil;
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            call_python(py::module_::import("gdcore._config").attr("stop_if_abandoned"));
          }};
}

namespace {

py::list supported_instruction_sets() {
  py::list names;
  names.append("baseline");
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) names.append("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    names.append("avx512");
  }
#endif
  return names;
}

template <class... Details>
void raise(const char* name, Details... details) {
  py::set_error(py::module_::import("gdcore._errors").attr(name), py::make_tuple(details...));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature
void translate_exception(std::exception_ptr exception) {
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const UnusableColumn& error) {
    raise("UnusableColumnError", error.column, error.what());
  } catch (const Divergence& error) {
    raise("RunawayError", error.epoch, error.stable_rate);
  }
}

}  // namespace
}  // namespace gdcore::bindings

PYBIND11_MODULE(GDCORE_MODULE, module) {
  using namespace gdcore::bindings;
  py::register_local_exception_translator(translate_exception);
  module.def("supported_instruction_sets", supported_instruction_sets);
  module.def("thread_limit", gdcore::thread_limit);
  module.attr("vector_unit") = xsimd::default_arch::name();
#ifdef _OPENMP
  module.attr("has_openmp") = true;
#else
  module.attr("has_openmp") = false;
#endif
  bind_matrix(module);
  bind_models(module);
  bind_partitions(module);
  bind_scores(module);
  bind_statistics(module);
  bind_stream(module);
}
