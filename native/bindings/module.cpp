#include "bindings/arrays.hpp"
#include "core/vectors.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace awe::bindings;
  module.doc() = "The native core of awe_automl. Private.";
  module.def("vector_path", [] {
    constexpr const char* kNames[] = {"portable", "avx2", "avx512"};
    return kNames[static_cast<int>(awe::best_vectors())];
  });
  module.def("set_time_limit", [](double seconds) {
    const auto micros = static_cast<int64_t>(std::clamp(seconds, 0.0, 1e9) * 1e6);
    deadline = Clock::now() + std::chrono::microseconds(micros);
  });
  bind_columns(module);
  bind_lattice(module);
  bind_published(module);
  bind_prediction(module);
  bind_growing(module);
  bind_tables(module);
  bind_table_fitting(module);
  bind_matching(module);
}
