#include "runtime/launch_checks.h"

#include <llvm/Support/MathExtras.h>

#include "anymetal/error.h"
#include "base/text.h"

namespace anymetal {
namespace {

using Kind = ArgumentTable::Binding::Kind;

std::string describe(Size size) { return concat('(', size.x, ", ", size.y, ", ", size.z, ')'); }

[[noreturn]] void refuse(const KernelInfo& kernel, const Parameter& parameter,
                         const std::string& reason) {
  refuse(kernel, concat(describe(parameter), ' ', reason));
}

std::uint64_t product(Size size) {
  return llvm::SaturatingMultiply(llvm::SaturatingMultiply(size.x, size.y), size.z);
}

void check_size(const KernelInfo& kernel, const Parameter& parameter, std::size_t size) {
  if (parameter.is_reference && size < parameter.type.size) {
    refuse(kernel, parameter, concat("needs ", parameter.type.size, " bytes, but got ", size));
  }
}

void check_buffer(const KernelInfo& kernel, const Parameter& parameter,
                  const ArgumentTable::Binding& binding) {
  if (binding.kind == Kind::none) return;
  check_size(kernel, parameter, binding.size);
  // Which of two optional parameters at one index exists is known only from the code.
  if (parameter.is_writable && !parameter.is_optional && binding.kind != Kind::writable) {
    refuse(kernel, parameter,
           binding.kind == Kind::bytes
               ? "is writable, so it needs an array or a buffer, not a value"
               : "is writable, but its array is read-only");
  }
  if (binding.kind != Kind::bytes && binding.size != 0 &&
      binding.address % least_alignment(parameter) != 0) {
    refuse(kernel, parameter,
           concat("must start at a multiple of ", least_alignment(parameter), " bytes"));
  }
}

}  // namespace

std::string describe(const Parameter& parameter) {
  const bool is_buffer = parameter.kind == Parameter::Kind::buffer;
  return concat(is_buffer ? "argument " : "threadgroup memory ", parameter.index, " ('",
                parameter.name, "', ", parameter.declared_type, ')');
}

void refuse(const KernelInfo& kernel, const std::string& reason) {
  throw LaunchError(concat("kernel '", kernel.name, "': ", reason));
}

std::array<std::uint32_t, 3> checked_group_size(const KernelInfo& kernel, Size group_size) {
  const std::uint64_t threads = product(group_size);
  if (threads == 0 || threads > kernel.max_threads) {
    refuse(kernel, concat("group_size ", describe(group_size), " makes a threadgroup of ", threads,
                          " threads, and it must have 1 to ", kernel.max_threads));
  }
  return {static_cast<std::uint32_t>(group_size.x), static_cast<std::uint32_t>(group_size.y),
          static_cast<std::uint32_t>(group_size.z)};
}

void check_grid(const KernelInfo& kernel, const Grid& grid, LaunchHeader& header) {
  const auto threads = grid.threads.axes();
  const auto size = checked_group_size(kernel, grid.group_size);
  for (unsigned axis = 0; axis < 3; ++axis) {
    // The positions of surplus threads must not wrap either.
    if (threads[axis] > UINT32_MAX ||
        llvm::alignTo(threads[axis], size[axis]) > UINT32_MAX + 1ULL ||
        product(grid.threads) > INT64_MAX) {
      refuse(kernel,
             concat("a grid of ", describe(grid.threads),
                    " threads is too large: the limits are 2^32 on each axis and 2^63 in all"));
    }
    header.threads[axis] = threads[axis];
    header.groups[axis] = llvm::divideCeil(threads[axis], size[axis]);
  }
}

void check_bindings(const KernelInfo& kernel, const ArgumentTable& arguments, Device device) {
  for (const auto& [index, buffer] : arguments.buffers()) {
    if (buffer.device() != device) {
      refuse(kernel, concat("argument ", index, " is on ", buffer.device().info().name,
                            ", but the kernel runs on ", device.info().name));
    }
  }
  if (arguments.inline_bytes().size() > ArgumentTable::max_inline_bytes) {
    refuse(kernel, concat("its arguments hold ", arguments.inline_bytes().size(),
                          " bytes of values, and the limit is ", ArgumentTable::max_inline_bytes,
                          "; pass the largest as an array"));
  }
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.kind == Parameter::Kind::buffer) {
      check_buffer(kernel, parameter, arguments.binding(parameter.index));
    } else if (parameter.kind == Parameter::Kind::threadgroup_memory &&
               (arguments.bound_threadgroup_memory() >> parameter.index & 1) != 0) {
      check_size(kernel, parameter, arguments.threadgroup_memory(parameter.index));
    }
  }
}

void check_uses(const KernelInfo& kernel, const ArgumentTable& arguments,
                const KernelFacts& facts) {
  for (const Parameter& parameter : kernel.parameters) {
    const std::uint32_t bit = 1U << parameter.index;
    if (parameter.kind == Parameter::Kind::buffer) {
      if ((facts.used_buffers & ~arguments.bound_buffers() & bit) != 0) {
        refuse(kernel, parameter, "is missing");
      }
      if ((facts.written_buffers & bit) != 0 &&
          arguments.binding(parameter.index).kind == Kind::read_only) {
        refuse(kernel, parameter, "is written, but its array is read-only");
      }
    } else if (parameter.kind == Parameter::Kind::threadgroup_memory &&
               (facts.used_threadgroup_memory & ~arguments.bound_threadgroup_memory() & bit) != 0) {
      refuse(kernel, parameter, "has no length; give its bytes in threadgroup_memory");
    }
  }
}

}  // namespace anymetal
