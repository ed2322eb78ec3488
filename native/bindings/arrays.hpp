// Checked views of NumPy arrays, and the threads that a call may use.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <optional>

#include "core/codes.hpp"
#include "core/require.hpp"
#include "core/workers.hpp"
#include "trees/training_rows.hpp"

namespace awe::bindings {

namespace py = pybind11;
using namespace pybind11::literals;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using ShapeList = std::vector<std::pair<int, int>>;

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// A copy, with `width` columns if that is not 0.
template <class T>
Array<T> to_array(const std::vector<T>& values, size_t width = 0) {
  if (width == 0) return Array<T>(values.size(), values.data());
  return Array<T>({values.size() / width, width}, values.data());
}

// A read-only view that keeps `owner` alive.
template <class T>
Array<T> view_of(const T* values, size_t n_values, size_t width, py::handle owner) {
  Array<T> view({n_values / width, width}, values, owner);
  view.attr("setflags")("write"_a = false);
  return view;
}

template <class T>
Array<T> view_of(const std::vector<T>& values, size_t width, py::handle owner) {
  return view_of(values.data(), values.size(), width, owner);
}

inline CodeMatrix code_matrix(const Array<Code>& codes, size_t n_features) {
  require(codes.ndim() == 2 && static_cast<size_t>(codes.shape(1)) == n_features,
          "codes need a column for each feature");
  require(codes.shape(0) < INT32_MAX && n_features <= kMaxCodes, "the table is too large");
  return {codes.data(), static_cast<size_t>(codes.shape(0)), n_features};
}

// Growing indexes its histograms by code, so each must be in its feature's range.
inline Shapes checked_shapes(const ShapeList& list, CodeMatrix codes, Code lowest) {
  Shapes shapes;
  std::vector<Code> highest;
  for (const auto& [n_codes, n_ordered] : list) {
    require(0 <= n_ordered && n_ordered <= n_codes && n_codes < static_cast<int>(kMaxCodes),
            "a feature has too many codes");
    shapes.push_back({n_codes, n_ordered});
    highest.push_back(n_codes - 1);
  }
  require(codes_within(codes, lowest, highest) && codes.n_rows > 0,
          "a code is out of its feature's range");
  return shapes;
}

inline Targets checked_targets(const Array<double>& values,
                               const std::optional<Array<double>>& weights, int n_classes,
                               size_t n_rows) {
  require(static_cast<size_t>(values.size()) == n_rows && n_classes >= 0 &&
              (!weights || weights->size() == values.size()),
          "each row needs a target and a weight");
  const Targets targets{values.data(), weights ? weights->data() : nullptr, n_classes};
  for (size_t row = 0; row < n_rows && n_classes; ++row) {
    require(targets.values[row] >= 0 && targets.values[row] < n_classes, "a class is out of range");
  }
  return targets;
}

inline std::vector<uint32_t> checked_rows(const Array<uint32_t>& chosen, const TrainingRows& rows) {
  std::vector<uint32_t> checked = to_vector(chosen);
  for (uint32_t row : checked) require(row < rows.size(), "no such row");
  return checked;
}

using Clock = std::chrono::steady_clock;
// A search sets this, so that no trial outlasts its budget.
inline thread_local Clock::time_point deadline = Clock::time_point::max();

// A look for Ctrl-C takes the GIL. This often, it costs nothing and still feels at once.
constexpr std::chrono::milliseconds kBetweenLooks{20};

// Runs work(workers) without the GIL.
template <class Work>
auto released(size_t n_threads, Work&& work) {
  Clock::time_point checked = Clock::now();
  const auto poll = [&checked] {
    const Clock::time_point now = Clock::now();
    if (now - checked < kBetweenLooks && now < deadline) return;
    const py::gil_scoped_acquire held;
    if (now >= deadline) PyErr_SetString(PyExc_TimeoutError, "out of time");
    if (now >= deadline || PyErr_CheckSignals() != 0) throw py::error_already_set();
    checked = Clock::now();
  };
  const Workers workers{std::max<size_t>(n_threads, 1), poll};
  const py::gil_scoped_release free;
  return work(workers);
}

// Returns estimates (rows, width) and, if asked, contributions (rows, features, width).
template <class Estimate>
py::tuple estimates_of(CodeMatrix codes, size_t width, bool with_contributions, size_t n_threads,
                       Estimate&& estimate) {
  Array<double> estimates({codes.n_rows, width});
  Array<double> terms({with_contributions ? codes.n_rows : 0, codes.n_features, width});
  double *out = estimates.mutable_data(), *terms_out = terms.mutable_data();
  std::fill_n(terms_out, terms.size(), 0.0);
  released(n_threads, [&](const Workers& workers) {
    estimate(out, with_contributions ? terms_out : nullptr, workers);
  });
  return py::make_tuple(estimates, terms);
}

void bind_columns(py::module_& module);
void bind_lattice(py::module_& module);
void bind_published(py::module_& module);
void bind_prediction(py::module_& module);
void bind_growing(py::module_& module);
void bind_tables(py::module_& module);
void bind_table_fitting(py::module_& module);
void bind_matching(py::module_& module);

}  // namespace awe::bindings
