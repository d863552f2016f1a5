// There is a path for each protocol, quickest first, since a launch should take a microsecond:
// DLPack's C interface (PyTorch), CuPy's attributes, the buffer protocol (NumPy), and DLPack.
#include "arrays.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <unordered_map>

#include "unlocked.h"

namespace anymetal::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using Code = nb::dlpack::dtype_code;

ArrayType type_of(Code code, std::size_t bits) {
  const auto foreign = [&](const char* family) {
    return ArrayType{.foreign_name = family + std::to_string(bits)};
  };
  switch (code) {
    case Code::Bool:
      return {ElementType::boolean};
    case Code::Int:
    case Code::UInt: {
      if (bits < 8 || bits > 64) return foreign("int");
      const int step = 2 * std::countr_zero(bits / 8) + int{code == Code::UInt};
      return {static_cast<ElementType>(static_cast<int>(ElementType::int8) + step)};
    }
    case Code::Bfloat:
      return {ElementType::bfloat16};
    case Code::Complex:  // Pairs of floats, as a kernel sees them.
      return bits == 64 ? ArrayType{ElementType::float32} : foreign("complex");
    case Code::Float:
      if (bits == 16 || bits == 32) {
        return {bits == 16 ? ElementType::float16 : ElementType::float32};
      }
      return foreign("float");
    default:
      return foreign("float");
  }
}

/// A record's format names its fields between colons: "T{f:x:O:owner:}".
bool holds_objects(std::string_view format) {
  bool is_name = false;
  return std::ranges::any_of(format, [&](char code) {
    is_name ^= code == ':';
    return !is_name && code == 'O';
  });
}

/// `format` is as the `struct` module's, or a NumPy type character.
ArrayType type_of(std::string_view format, std::size_t item_bytes) {
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  if (format.find_first_of(">!") == 0) throw Error("is big-endian");
  if (holds_objects(format)) throw Error("holds Python objects");
  const std::size_t bits = 8 * item_bytes;
  if (format.starts_with('Z')) return type_of(Code::Complex, bits);
  const auto other = [&] {
    return ArrayType{.foreign_name = format.starts_with('T') ? "records" : "strings or bytes"};
  };
  if (format.size() != 1) return other();
  const auto is_among = [&](std::string_view codes) { return codes.find(format[0]) != codes.npos; };
  if (is_among("efdg")) return type_of(Code::Float, bits);
  if (is_among("bhilqn")) return type_of(Code::Int, bits);
  if (is_among("BHILQN")) return type_of(Code::UInt, bits);
  if (is_among("FD")) return type_of(Code::Complex, bits);
  if (is_among("E")) return type_of(Code::Bfloat, bits);
  return is_among("?") ? type_of(Code::Bool, bits) : other();
}

ArrayView view_of(const dlpack::Tensor& tensor) {
  ArrayView view{.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                 .count = 1,
                 .type = type_of(static_cast<Code>(tensor.dtype.code), tensor.dtype.bits)};
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    view.is_contiguous &= !tensor.strides || tensor.shape[axis] == 1 ||
                          std::cmp_equal(tensor.strides[axis], view.count);
    view.count *= tensor.shape[axis];
  }
  view.is_contiguous |= view.count == 0;
  view.bytes = view.count * tensor.dtype.bits * tensor.dtype.lanes / 8;

  const int kind = tensor.device.device_type;
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value) {
    view.gpu = tensor.device.device_id;
  } else if (kind != nb::device::cpu::value && kind != nb::device::cuda_host::value) {
    throw Error("is on a device that is neither the CPU nor a CUDA GPU");
  }
  if (!tensor.data && view.bytes != 0) throw Error("has no memory");
  return view;
}

ArrayView view_by_exchange(nb::handle object, const dlpack::ExchangeApi& api) {
  dlpack::Tensor tensor;
  if (api.view(object.ptr(), &tensor) != 0) throw nb::python_error();
  if (tensor.dtype.code == static_cast<std::uint8_t>(Code::Complex) &&
      nb::hasattr(object, "is_conj") && nb::cast<bool>(object.attr("is_conj")())) {
    throw Error("is a lazy conjugate; call resolve_conj() on it");
  }
  ArrayView view = view_of(tensor);
  view.current_stream = api.current_stream;
  return view;
}

void* as_pointer(nb::handle integer) { return PyLong_AsVoidPtr(integer.ptr()); }

/// Looks a name up without hashing it each time.
#define NAME(text)                                                  \
  ([] {                                                             \
    static PyObject* const name = PyUnicode_InternFromString(text); \
    return nb::handle(name);                                        \
  }())

int stream_of_cupy(std::int32_t /*device_type*/, std::int32_t gpu, void** stream) {
  static const nb::handle current =
      nb::object(nb::module_::import_("cupy.cuda").attr("get_current_stream")).release();
  *stream = as_pointer(current(gpu).attr(NAME("ptr")));
  return 0;
}

int default_stream(std::int32_t /*device_type*/, std::int32_t /*gpu*/, void** stream) {
  *stream = nullptr;
  return 0;
}

/// Remembers the last, as the arrays of a launch mostly have one type.
const std::pair<ArrayType, std::size_t>& type_and_bytes_of_cupy(nb::handle dtype) {
  static nb::handle last;
  static std::pair<ArrayType, std::size_t> described;
  if (!dtype.is(last)) {
    const auto bytes = nb::cast<std::size_t>(dtype.attr(NAME("itemsize")));
    described = {type_of(nb::cast<std::string>(dtype.attr(NAME("char"))), bytes), bytes};
    std::exchange(last, dtype.inc_ref()).dec_ref();
  }
  return described;
}

ArrayView view_of_cupy(nb::handle object) {
  const nb::object memory = object.attr(NAME("data"));
  const auto count = nb::cast<std::size_t>(object.attr(NAME("size")));
  const auto& [type, item_bytes] = type_and_bytes_of_cupy(nb::object(object.attr(NAME("dtype"))));
  return {.data = as_pointer(memory.attr(NAME("ptr"))),
          .bytes = count * item_bytes,
          .count = count,
          .type = type,
          .is_contiguous = nb::cast<bool>(object.attr(NAME("_c_contiguous"))),
          .gpu = nb::cast<int>(memory.attr(NAME("device_id"))),
          .current_stream = stream_of_cupy};
}

/// For the types of ml_dtypes, which NumPy exports through no protocol.
ArrayView view_of_extended_numpy(nb::handle object) {
  const nb::object data = object.attr("__array_interface__")["data"];
  if (nb::cast<bool>(object.attr("dtype").attr("hasobject"))) throw Error("holds Python objects");
  const auto name = nb::cast<std::string>(object.attr("dtype").attr("name"));
  return {.data = as_pointer(data[0]),
          .bytes = nb::cast<std::size_t>(object.attr("nbytes")),
          .count = nb::cast<std::size_t>(object.attr("size")),
          .type = name == "bfloat16" ? ArrayType{ElementType::bfloat16}
                                     : ArrayType{.foreign_name = name},
          .is_read_only = nb::cast<bool>(data[1]),
          .is_contiguous = nb::cast<bool>(object.attr("flags").attr("c_contiguous"))};
}

ArrayView view_of(std::unique_ptr<ExportedBuffer> exported) {
  const Py_buffer& buffer = exported->view;
  ArrayView view{
      .data = buffer.buf,
      .bytes = static_cast<std::size_t>(buffer.len),
      .count = static_cast<std::size_t>(buffer.len / std::max<Py_ssize_t>(buffer.itemsize, 1)),
      .type = type_of(buffer.format ? buffer.format : "B", buffer.itemsize),
      .is_read_only = buffer.readonly != 0,
      .is_contiguous = PyBuffer_IsContiguous(&buffer, 'C') != 0};
  view.owner = nb::capsule(exported.release(),
                           [](void* held) noexcept { delete static_cast<ExportedBuffer*>(held); });
  return view;
}

ArrayView view_by_dlpack(nb::handle object) {
  nb::object capsule;
  try {
    capsule = object.attr("__dlpack__")("max_version"_a = nb::make_tuple(1, 0));
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = object.attr("__dlpack__")();
  }

  // The capsule is left unconsumed, so that it frees the tensor when it goes.
  const bool is_versioned = PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0;
  const void* contents =
      PyCapsule_GetPointer(capsule.ptr(), is_versioned ? "dltensor_versioned" : "dltensor");
  if (!contents) throw nb::python_error();
  const auto* versioned =
      is_versioned ? static_cast<const dlpack::VersionedTensor*>(contents) : nullptr;
  ArrayView view =
      view_of(versioned ? versioned->tensor : *static_cast<const dlpack::Tensor*>(contents));
  // Writes to a copy would be lost.
  view.is_read_only =
      versioned && (versioned->flags & (versioned->read_only | versioned->is_copy)) != 0;
  view.owner = capsule;
  return view;
}

struct Protocols {
  const dlpack::ExchangeApi* exchange = nullptr;
  bool is_cupy = false;
  bool has_dlpack = false;
};

bool is_from_numpy(nb::handle type, const char* base) {
  const nb::object numpy = nb::module_::import_("numpy");
  return PyObject_IsSubclass(type.ptr(), nb::object(numpy.attr(base)).ptr()) == 1;
}

const Protocols& protocols_of(nb::handle type) {
  static std::unordered_map<PyObject*, Protocols> known;
  if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;

  // From NumPy 2.6, scalars have it too.
  Protocols protocols{.has_dlpack =
                          nb::hasattr(type, "__dlpack__") && !is_from_numpy(type, "generic")};
  const nb::object module = nb::getattr(type, "__module__", nb::none());
  protocols.is_cupy = module.equal(nb::str("cupy")) && nb::hasattr(type, "_c_contiguous");
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") != 0) {
    const auto* api = static_cast<dlpack::ExchangeApi*>(
        PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
    while (api && api->version.major != 1) api = api->older;
    if (api && api->view) protocols.exchange = api;
  }
  // The reference keeps another type from taking this address.
  return known[type.inc_ref().ptr()] = protocols;
}

ArrayView view_of_host_array(nb::handle object) {
  auto view = python::view_of(object);
  if (!view || view->gpu != ArrayView::on_host || !view->is_contiguous) {
    throw Error("a DeviceArray copies from and to contiguous arrays on the host");
  }
  return std::move(*view);
}

}  // namespace

std::unique_ptr<ExportedBuffer> ExportedBuffer::of(nb::handle object) {
  if (PyObject_CheckBuffer(object.ptr()) == 0) return nullptr;
  auto exported = std::make_unique<ExportedBuffer>();
  if (PyObject_GetBuffer(object.ptr(), &exported->view, PyBUF_RECORDS_RO) == 0) return exported;
  PyErr_Clear();
  return nullptr;
}

std::optional<ArrayView> view_of(nb::handle object) {
  if (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) || PyBytes_Check(object.ptr())) {
    return {};
  }
  const Protocols protocols = protocols_of(object.type());
  if (protocols.is_cupy) return view_of_cupy(object);
  if (protocols.exchange) return view_by_exchange(object, *protocols.exchange);
  if (auto exported = ExportedBuffer::of(object)) {
    // NumPy's scalars and ctypes' structures are values.
    if (exported->view.ndim == 0 && !protocols.has_dlpack) return {};
    return view_of(std::move(exported));
  }
  if (nb::isinstance<DeviceArray>(object)) return nb::cast<const DeviceArray&>(object).view();
  if (!protocols.has_dlpack) return {};
  return is_from_numpy(object.type(), "ndarray") ? view_of_extended_numpy(object)
                                                 : view_by_dlpack(object);
}

DeviceArray::DeviceArray(nb::handle host_array, Device device)
    : DeviceArray(view_of_host_array(host_array), device) {}

DeviceArray::DeviceArray(const ArrayView& source, Device device)
    : buffer_(device, source.bytes, Storage::private_), type_(source.type), count_(source.count) {
  const Buffer staging(device, source.bytes);
  std::copy_n(static_cast<const std::byte*>(source.data), source.bytes, staging.contents().begin());
  copy(staging, buffer_);
}

void DeviceArray::copy_to(nb::handle host_array) const {
  const ArrayView target = view_of_host_array(host_array);
  if (target.is_read_only || target.bytes != buffer_.size() || target.type != type_) {
    throw Error("copy_to needs a writable array of " + std::to_string(count_) + " " + type_.name());
  }
  const Buffer staging(buffer_.device(), target.bytes);
  copy(buffer_, staging);
  std::ranges::copy(staging.contents(), static_cast<std::byte*>(target.data));
}

void DeviceArray::copy(const Buffer& from, const Buffer& to) const {
  const Unlocked unlocked;
  buffer_.device().synchronize();
  CommandBuffer commands{CommandQueue(buffer_.device())};
  commands.copy(from, 0, to, 0, from.size());
  commands.commit().wait();
}

ArrayView DeviceArray::view() const {
  const DeviceInfo& device = buffer_.device().info();
  return {.data = buffer_.address(),
          .bytes = buffer_.size(),
          .count = count_,
          .type = type_,
          .gpu = device.kind == DeviceKind::cuda ? device.index : ArrayView::on_host,
          .current_stream = default_stream,
          .buffer = &buffer_};
}

}  // namespace anymetal::python
