#include "values.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "arrays.h"

namespace anymetal::python {
namespace {

namespace nb = nanobind;

/// An array of matrices.
constexpr int max_nesting = 4;

bool is_sequence(nb::handle value) {
  return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
}

std::string text_of(nb::handle value) { return nb::repr(value).c_str(); }

Number to_number(nb::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AsDouble(value.ptr());
  if (PyIndex_Check(value.ptr()) != 0) {
    const nb::object integer = nb::steal(PyNumber_Index(value.ptr()));
    std::int64_t low = 0;
    std::uint64_t high = 0;
    if (integer.is_valid() && nb::try_cast(nb::int_(integer), low)) return low;
    if (integer.is_valid() && nb::try_cast(integer, high)) return high;
    PyErr_Clear();
  }
  const double real = PyFloat_AsDouble(value.ptr());
  if (!PyErr_Occurred()) return real;
  PyErr_Clear();
  throw Error(std::string("cannot take this ") + nb::inst_name(value).c_str());
}

void flatten(nb::handle value, std::vector<Number>& numbers, int depth = 0) {
  if (numbers.size() > ArgumentTable::max_inline_bytes) {
    throw Error("is too long for a list; pass an array");
  }
  if (!is_sequence(value) || depth == max_nesting) {
    numbers.push_back(to_number(value));
    return;
  }
  for (const nb::handle item : value) flatten(item, numbers, depth + 1);
}

/// `bytes`, a ctypes object or a NumPy record.
std::unique_ptr<ExportedBuffer> as_raw_bytes(nb::handle value) {
  auto exported = ExportedBuffer::of(value);
  const bool is_record = exported && exported->view.format && exported->view.format[0] == 'T';
  return is_record || PyNumber_Check(value.ptr()) == 0 ? std::move(exported) : nullptr;
}

}  // namespace

void bind_value(nb::handle value, const Parameter& parameter, ArgumentTable& arguments) {
  const DataType& type = parameter.type;
  if (const auto raw = as_raw_bytes(value)) {
    // A ctypes number converts like any other.
    if (type.element != ElementType::opaque && nb::hasattr(value, "_type_")) {
      bind_value(value.attr("value"), parameter, arguments);
      return;
    }
    arguments.set_bytes(parameter.index, {static_cast<const std::byte*>(raw->view.buf),
                                          static_cast<std::size_t>(raw->view.len)});
    return;
  }
  if (type.element == ElementType::opaque) {
    throw Error("is a struct, so it needs an array, bytes, a ctypes structure or a NumPy record");
  }

  const std::size_t scalar_bytes = size_of(type.element);
  const auto encode_at = [&](Number number, std::span<std::byte> place) {
    try {
      encode(number, type.element, place);
    } catch (const Error& error) {
      throw Error(std::string("cannot take its value: ") + error.what());
    }
  };
  if (type.size == scalar_bytes && !is_sequence(value)) {
    std::array<std::byte, 8> bytes{};
    encode_at(to_number(value), bytes);
    arguments.set_bytes(parameter.index, std::span(bytes).first(scalar_bytes));
    return;
  }

  std::vector<Number> numbers;
  flatten(value, numbers);
  const std::size_t in_one =
      std::max<std::size_t>(type.size / scalar_bytes / type.stride, 1) * type.components;
  if (parameter.is_reference ? numbers.size() != in_one : numbers.size() % in_one != 0) {
    throw Error("needs " + std::string(parameter.is_reference ? "" : "a multiple of ") +
                std::to_string(in_one) + " numbers, but got " + std::to_string(numbers.size()));
  }
  std::vector<std::byte> bytes(numbers.size() / type.components * type.stride * scalar_bytes);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::size_t place = i / type.components * type.stride + i % type.components;
    encode_at(numbers[i], std::span(bytes).subspan(place * scalar_bytes));
  }
  arguments.set_bytes(parameter.index, bytes);
}

std::uint64_t to_count(nb::handle value, const char* name) {
  std::uint64_t count = 0;
  if (PyIndex_Check(value.ptr()) == 0 || !nb::try_cast(value, count)) {
    throw Error(std::string(name) + " takes whole numbers from 0 up, not " + text_of(value));
  }
  return count;
}

Size to_size(nb::handle value, const char* name) {
  if (!is_sequence(value)) return {to_count(value, name)};
  std::array<std::uint64_t, 3> axes{1, 1, 1};
  const std::size_t length = nb::len(value);
  if (length < 1 || length > axes.size()) {
    throw Error(std::string(name) + " takes one to three numbers, not " + text_of(value));
  }
  for (std::size_t axis = 0; axis < length; ++axis) axes[axis] = to_count(value[axis], name);
  return {axes[0], axes[1], axes[2]};
}

FunctionConstants to_constants(nb::handle mapping, const Library& library) {
  FunctionConstants constants;
  if (mapping.is_none()) return constants;
  if (!nb::hasattr(mapping, "items")) {
    throw Error("constants takes a dict of values by index or name");
  }
  for (const nb::handle item : mapping.attr("items")()) {
    const nb::object key = item[0];
    std::uint64_t index = 0;
    if (nb::isinstance<nb::str>(key)) {
      const auto declared = library.function_constants();
      const auto found =
          std::ranges::find(declared, nb::cast<std::string>(key), &FunctionConstantInfo::name);
      if (found == declared.end()) {
        throw Error("the library has no function constant " + text_of(key));
      }
      index = found->index;
    } else {
      index = std::min<std::uint64_t>(to_count(key, "constants"), UINT32_MAX);
    }
    try {
      flatten(item[1], constants[index]);
    } catch (const Error& error) {
      throw Error("function constant " + text_of(key) + " " + error.what());
    }
  }
  return constants;
}

}  // namespace anymetal::python
