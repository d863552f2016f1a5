// Sees the memory of any framework's array, in place.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>

#include "anymetal/anymetal.h"
#include "dlpack.h"

namespace anymetal::python {

struct ArrayType {
  /// `opaque` for records, and for numbers that MSL lacks.
  ElementType element = ElementType::opaque;
  /// Set only for those: "float64".
  std::string foreign_name;

  std::string name() const {
    return element == ElementType::opaque ? foreign_name : std::string(name_of(element));
  }
  bool operator==(const ArrayType&) const = default;
};

struct ArrayView {
  static constexpr int on_host = -1;

  void* data = nullptr;
  std::size_t bytes = 0;
  std::size_t count = 0;
  ArrayType type;
  bool is_read_only = false;
  bool is_contiguous = true;
  int gpu = on_host;
  /// Asks its framework where it is working now; null if that cannot be known.
  dlpack::StreamGetter* current_stream = nullptr;
  /// Keeps the memory valid, where the array itself does not.
  nanobind::object owner;
  const Buffer* buffer = nullptr;
};

/// Memory on any device, for callers who have no framework there.
class DeviceArray {
 public:
  DeviceArray(nanobind::handle host_array, Device device);

  void copy_to(nanobind::handle host_array) const;
  ArrayView view() const;

 private:
  DeviceArray(const ArrayView& source, Device device);
  void copy(const Buffer& from, const Buffer& to) const;

  Buffer buffer_;
  ArrayType type_;
  std::size_t count_;
};

/// Empty if the object is no array. Throws `Error` for an array that we cannot use.
std::optional<ArrayView> view_of(nanobind::handle object);

/// An object's memory through the buffer protocol.
class ExportedBuffer {
 public:
  /// Empty if the object has none to give.
  static std::unique_ptr<ExportedBuffer> of(nanobind::handle object);

  ExportedBuffer() = default;
  ~ExportedBuffer() { PyBuffer_Release(&view); }
  ExportedBuffer(const ExportedBuffer&) = delete;
  ExportedBuffer& operator=(const ExportedBuffer&) = delete;

  Py_buffer view{};
};

}  // namespace anymetal::python
