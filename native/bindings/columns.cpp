// From Python objects to cells, and from cells to codes.
#include <cmath>
#include <cstring>

#include "bindings/arrays.hpp"
#include "core/binning.hpp"

namespace awe::bindings {
namespace {

// A cell's value if it is a float, or an integer that a float holds exactly.
std::optional<double> number_in(PyObject* cell) {
  if (PyFloat_Check(cell)) return PyFloat_AS_DOUBLE(cell);
  if (!PyLong_CheckExact(cell)) return std::nullopt;
  constexpr long long kLargestExact = 1LL << 53;  // a double has 53 bits of precision
  int overflow = 0;
  const long long whole = PyLong_AsLongLongAndOverflow(cell, &overflow);
  if (overflow || whole > kLargestExact || whole < -kLargestExact) return std::nullopt;
  return static_cast<double>(whole);
}

// Returns (numbers or None, ids or None, the distinct other objects).
py::tuple split_objects(const py::array& column) {
  require(column.ndim() == 1 && column.dtype().kind() == 'O', "expected a column of objects");
  const py::ssize_t n = column.shape(0), stride = column.strides(0);
  Array<double> numbers(n);
  Array<int32_t> ids(n);
  double* number = numbers.mutable_data();
  int32_t* id = ids.mutable_data();
  py::dict id_of;
  py::list others;
  bool any_number = false;
  for (py::ssize_t row = 0; row < n; ++row) {
    PyObject* cell;
    std::memcpy(&cell, static_cast<const char*>(column.data()) + row * stride, sizeof cell);
    number[row] = NAN;
    id[row] = -1;
    if (cell == nullptr || cell == Py_None) continue;
    if (const auto value = number_in(cell)) {
      any_number |= !std::isnan(number[row] = *value);
      continue;
    }
    // The type is part of the key, or True would stand in for a NumPy 1.
    py::object key = py::reinterpret_borrow<py::object>(cell);
    if (!PyUnicode_Check(cell)) {
      if (PyObject_Hash(cell) == -1) {
        PyErr_Clear();
        key = py::str(key);
      }
      key = py::make_tuple(py::type::of(py::handle(cell)), key);
    }
    if (PyObject* known = PyDict_GetItem(id_of.ptr(), key.ptr())) {
      id[row] = PyLong_AsLong(known);
    } else {
      id_of[key] = id[row] = others.size();
      others.append(py::handle(cell));
    }
  }
  return py::make_tuple(any_number ? py::object(numbers) : py::none(),
                        others.empty() ? py::none() : py::object(ids), others);
}

using Strided = py::array_t<double, py::array::forcecast>;
using ColumnArguments = std::tuple<std::optional<Strided>, std::optional<Array<int32_t>>,
                                   std::vector<Code>, Array<double>, Code>;

Array<Code> encode_columns(const std::vector<ColumnArguments>& columns, py::ssize_t n_rows,
                           size_t n_threads) {
  std::vector<ColumnCoder> coders;
  for (const auto& [numbers, ids, word_codes, edges, missing_code] : columns) {
    require((!numbers || (numbers->ndim() == 1 && numbers->size() == n_rows)) &&
                (!ids || ids->size() == n_rows),
            "columns differ in length");
    int32_t highest = -1;
    for (py::ssize_t row = 0; ids && row < n_rows; ++row)
      highest = std::max(highest, ids->data()[row]);
    require(highest < static_cast<int64_t>(word_codes.size()) && edges.size() < kMaxCodes,
            "a word has no code");
    coders.push_back({numbers ? reinterpret_cast<const char*>(numbers->data()) : nullptr,
                      numbers ? numbers->strides(0) : 0, ids ? ids->data() : nullptr,
                      word_codes.data(), edges.data(), static_cast<size_t>(edges.size()),
                      missing_code});
  }
  Array<Code> codes({n_rows, static_cast<py::ssize_t>(columns.size())});
  Code* out = codes.mutable_data();
  released(n_threads, [&](const Workers& workers) { encode(coders, n_rows, out, workers); });
  return codes;
}

Array<double> count_codes(const Array<Code>& codes, const std::vector<int>& n_codes,
                          const Array<double>& values, const std::optional<Array<double>>& weights,
                          int n_classes) {
  const CodeMatrix matrix = code_matrix(codes, n_codes.size());
  const Targets targets = checked_targets(values, weights, n_classes, matrix.n_rows);
  ShapeList shapes;
  for (int n : n_codes) shapes.emplace_back(n, 0);
  return to_array(sum_by_code(matrix, checked_shapes(shapes, matrix, -1), targets),
                  targets.n_sums());
}

}  // namespace

void bind_columns(py::module_& module) {
  module.def("split_objects", &split_objects);
  module.def("encode", &encode_columns);
  module.def("count_codes", &count_codes);
  module.def("short_edges", [](const Array<double>& values,
                               const std::optional<Array<double>>& weights, int n_bins) {
    require(!weights || weights->size() == values.size(), "each value needs a weight");
    const double *sorted = values.data(), *row_weights = weights ? weights->data() : nullptr;
    const size_t n = values.size();
    return to_array(
        released(1, [&](const Workers&) { return short_edges(sorted, row_weights, n, n_bins); }));
  });
}

}  // namespace awe::bindings
