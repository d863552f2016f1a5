// The parts of DLPack 1.2 that nanobind does not declare.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>

namespace anymetal::python::dlpack {

using Tensor = nanobind::dlpack::dltensor;

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct VersionedTensor {
  static constexpr std::uint64_t read_only = 1;
  static constexpr std::uint64_t is_copy = 2;

  Version version;
  void* owner;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

using StreamGetter = int(std::int32_t device_type, std::int32_t device_id, void** out);

/// What a type offers as `__dlpack_c_exchange_api__`. Functions return 0, or set a Python error.
struct ExchangeApi {
  Version version;
  const ExchangeApi* older;
  void* allocate;
  void* export_owned;
  void* import_owned;
  int (*view)(void* object, Tensor* out);
  StreamGetter* current_stream;
};

}  // namespace anymetal::python::dlpack
