// Python's numbers and sequences, as the runtime wants them. Mistakes throw `Error`, with a message
// that can follow the name of the argument.
#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "anymetal/anymetal.h"

namespace anymetal::python {

/// Binds a number, a sequence of numbers, or the bytes of a struct.
void bind_value(nanobind::handle value, const Parameter& parameter, ArgumentTable& arguments);

std::uint64_t to_count(nanobind::handle value, const char* name);
/// A count, or a sequence of one to three.
Size to_size(nanobind::handle value, const char* name);

/// None, or a mapping from indices or names to numbers.
FunctionConstants to_constants(nanobind::handle mapping, const Library& library);

}  // namespace anymetal::python
