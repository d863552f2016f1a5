#include "kernel.h"

#include <algorithm>
#include <bit>

#include "arrays.h"
#include "unlocked.h"
#include "values.h"

namespace anymetal::python {
namespace {

namespace nb = nanobind;

bool is_integer(ElementType type) {
  return type >= ElementType::boolean && type <= ElementType::uint64;
}

/// Bytes and structs can be a view of anything. Signedness is not held against an array, since
/// PyTorch has few unsigned types.
bool can_hold(const ArrayType& array, ElementType wanted) {
  if (wanted == ElementType::opaque || wanted == ElementType::int8 ||
      wanted == ElementType::uint8) {
    return true;
  }
  return array.element == wanted || (is_integer(array.element) && is_integer(wanted) &&
                                     size_of(array.element) == size_of(wanted));
}

std::string device_name(int gpu) {
  return gpu == ArrayView::on_host ? "cpu" : "cuda:" + std::to_string(gpu);
}

/// The stream on which all the arrays' frameworks are working, if there is one.
std::optional<void*> common_stream(const std::vector<ArrayView>& arrays) {
  std::optional<void*> common;
  dlpack::StreamGetter* asked = nullptr;
  for (const ArrayView& array : arrays) {
    if (!array.current_stream) return {};
    if (std::exchange(asked, array.current_stream) == array.current_stream) continue;
    void* stream = nullptr;
    if (asked(nb::device::cuda::value, array.gpu, &stream) != 0) throw nb::python_error();
    if (common.value_or(stream) != stream) return {};
    common = stream;
  }
  return common;
}

/// Compared as numbers, a NaN would equal anything, and -0.0 would equal 0.0.
std::vector<std::uint64_t> bits_of(const FunctionConstants& constants) {
  std::vector<std::uint64_t> bits;
  for (const auto& [index, numbers] : constants) {
    bits.insert(bits.end(), {index, numbers.size()});
    for (const Number number : numbers) {
      bits.push_back(number.index());
      bits.push_back(std::visit([](auto n) { return std::bit_cast<std::uint64_t>(n); }, number));
    }
  }
  return bits;
}

/// One for each thread, so that threads do not wait for each other's kernels.
CommandQueue queue_for(Device device, void* stream) {
  thread_local std::optional<CommandQueue> queue;
  thread_local void* queue_stream = nullptr;
  if (!queue || queue->device() != device || queue_stream != stream) {
    queue = device.info().kind == DeviceKind::cuda ? CommandQueue(device, stream)
                                                   : CommandQueue(device);
    queue_stream = stream;
  }
  return *queue;
}

}  // namespace

struct Kernel::Call {
  ArgumentTable arguments;
  std::vector<ArrayView> arrays;
  const Parameter* first_array = nullptr;
};

Kernel::Kernel(Library library, std::string_view name)
    : library_(std::move(library)), info_(library_.kernel(name)) {
  for (const Parameter& parameter : info_.parameters) {
    if (parameter.kind != Parameter::Kind::buffer) continue;
    buffers_.resize(std::max<std::size_t>(buffers_.size(), parameter.index + 1));
    buffers_[parameter.index].push_back(&parameter);
  }
}

void Kernel::bind_one(nb::handle value, const Parameter& parameter, bool is_shared_index,
                      Call& call) const {
  auto array = view_of(value);
  if (!array) {
    bind_value(value, parameter, call.arguments);
    return;
  }

  if (!is_shared_index && !can_hold(array->type, parameter.type.element)) {
    throw Error("needs " + std::string(name_of(parameter.type.element)) +
                " elements, but got an array of " + array->type.name() +
                "; convert it, or view it as that type to pass its bits");
  }
  if (!array->is_contiguous) throw Error("is not contiguous; pass a contiguous copy");
  if (!call.first_array) {
    call.first_array = &parameter;
  } else if (array->gpu != call.arrays.front().gpu) {
    throw Error("is on " + device_name(array->gpu) + ", but " + describe(*call.first_array) +
                " is on " + device_name(call.arrays.front().gpu));
  }

  if (array->buffer) {
    call.arguments.set_buffer(parameter.index, *array->buffer);
  } else if (array->is_read_only) {
    call.arguments.set_memory(parameter.index, static_cast<const void*>(array->data), array->bytes);
  } else {
    call.arguments.set_memory(parameter.index, array->data, array->bytes);
  }
  call.arrays.push_back(std::move(*array));
}

void Kernel::bind(const nb::args& values, Call& call) const {
  if (values.size() > buffers_.size()) {
    throw Error("it takes " + std::to_string(buffers_.size()) + " arguments, but got " +
                std::to_string(values.size()) + "; argument " + std::to_string(buffers_.size()) +
                " has no parameter");
  }
  call.arrays.reserve(values.size());
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    if (buffers_[index].empty()) continue;
    const Parameter& parameter = *buffers_[index].front();
    try {
      if (index >= values.size() && !parameter.is_optional) throw Error("is missing");
      if (index < values.size() && !values[index].is_none()) {
        bind_one(values[index], parameter, buffers_[index].size() > 1, call);
      }
    } catch (const Error& error) {
      throw Error(describe(parameter) + " " + error.what());
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      throw Error(describe(parameter) +
                  " cannot be used in place: " + nb::str(error.value()).c_str());
    }
  }
}

void Kernel::bind_threadgroup_memory(nb::handle lengths, Call& call) const {
  if (lengths.is_none()) return;
  const nb::object all =
      PyIndex_Check(lengths.ptr()) != 0 ? nb::make_tuple(lengths) : nb::borrow(lengths);
  if (!PyList_Check(all.ptr()) && !PyTuple_Check(all.ptr())) {
    throw Error("threadgroup_memory takes a list of lengths in bytes, by index");
  }
  for (std::size_t index = 0; index < nb::len(all); ++index) {
    const std::uint64_t length = to_count(all[index], "threadgroup_memory");
    const bool is_declared = std::ranges::any_of(info_.parameters, [&](const Parameter& parameter) {
      return parameter.kind == Parameter::Kind::threadgroup_memory && parameter.index == index;
    });
    if (is_declared) {
      call.arguments.set_threadgroup_memory(index, length);
    } else if (length != 0) {
      throw Error("threadgroup_memory gives index " + std::to_string(index) +
                  " a length, but no parameter has it");
    }
  }
}

const Pipeline& Kernel::pipeline_for(int gpu, const FunctionConstants& constants) {
  auto key = std::pair(gpu, bits_of(constants));
  if (const auto known = pipelines_.find(key); known != pipelines_.end()) return known->second;
  Pipeline pipeline(gpu == ArrayView::on_host ? Device::cpu() : Device::cuda(gpu), library_,
                    info_.name, constants);
  return pipelines_.emplace(std::move(key), std::move(pipeline)).first->second;
}

void Kernel::launch(const nb::args& values, const CallOptions& options) {
  Call call;
  FunctionConstants constants;
  Size extent;
  std::optional<Size> group_size;
  const bool counts_groups = !options.threadgroups.is_none();
  try {
    bind(values, call);
    bind_threadgroup_memory(options.threadgroup_memory, call);
    constants = to_constants(options.constants, library_);
    if (!options.group_size.is_none()) group_size = to_size(options.group_size, "group_size");
    if (counts_groups && !options.threads.is_none()) {
      throw Error("give threads or threadgroups, not both");
    }
    if (counts_groups && !group_size) throw Error("threadgroups needs a group_size");
    if (counts_groups || !options.threads.is_none()) {
      extent = counts_groups ? to_size(options.threadgroups, "threadgroups")
                             : to_size(options.threads, "threads");
    } else if (!call.arrays.empty()) {
      extent = {call.arrays.front().count};
    } else {
      throw Error("with no array to count, it needs threads or threadgroups");
    }
  } catch (const Error& error) {
    throw LaunchError("kernel '" + info_.name + "': " + error.what());
  }

  const int gpu = call.arrays.empty() ? ArrayView::on_host : call.arrays.front().gpu;
  const Pipeline& pipeline = pipeline_for(gpu, constants);
  if (!group_size) group_size = pipeline.default_group_size(extent);
  const Grid grid =
      counts_groups ? Grid::of_threadgroups(extent, *group_size) : Grid{extent, *group_size};

  // Arrays whose frameworks share no known stream can only be ordered by waiting.
  const auto stream = gpu == ArrayView::on_host ? nullptr : common_stream(call.arrays);
  const bool must_wait = !stream;

  const Unlocked unlocked;
  const CommandQueue queue = queue_for(pipeline.device(), stream.value_or(nullptr));
  if (must_wait) pipeline.device().synchronize();
  queue.dispatch(pipeline, call.arguments, grid);
  if (must_wait) queue.synchronize();
}

}  // namespace anymetal::python
