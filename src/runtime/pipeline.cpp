#include <llvm/Support/MathExtras.h>

#include <bit>
#include <cstring>

#include "base/digest.h"
#include "base/text.h"
#include "check/prover.h"
#include "runtime/disk_cache.h"
#include "runtime/launch_checks.h"
#include "runtime/library_state.h"
#include "runtime/pipeline_state.h"

namespace anymetal {
namespace {

using Binding = ArgumentTable::Binding;
using Edges = Specialization::Edges;

constexpr std::uint64_t comfortable_group_size = 256;
/// Enough that a GPU stays full, and few blocks are part empty, when each runs four threadgroups.
constexpr std::uint64_t min_wide_threads_per_core = 4096;
constexpr std::uint32_t min_wide_groups = 16;

Size fitting_group_size(const KernelInfo& kernel, Size threads) {
  // Powers of two, so that grids of many sizes share their code.
  const auto fitted = [](std::uint64_t count, std::uint64_t most) {
    return count >= most ? most : std::min(std::bit_ceil(count), most);
  };
  const std::uint64_t most = std::max(kernel.max_threads, 1U);
  // As PyTorch's default on a Mac, which such kernels may count on.
  if (kernel.observes_threadgroups) {
    return {fitted(std::max<std::uint64_t>(threads.x, simd_width), most)};
  }

  const std::uint64_t total = std::min(comfortable_group_size, most);
  if (threads.y <= 1 && threads.z <= 1) return {total};
  const std::uint64_t x = fitted(threads.x, std::min<std::uint64_t>(total, 64));
  const std::uint64_t y = fitted(threads.y, total / x);
  return {x, y, fitted(threads.z, total / (x * y))};
}

/// A kernel that cannot tell its threadgroups apart need not have ones that leave lanes idle.
Grid with_full_simdgroups(const KernelInfo& kernel, const Grid& grid) {
  const auto [x, y, z] = checked_group_size(kernel, grid.group_size);
  if (kernel.observes_threadgroups || (x * y * z) % simd_width == 0) return grid;
  return {grid.threads, fitting_group_size(kernel, grid.threads)};
}

Edges edges_of(const KernelInfo& kernel, const Grid& grid) {
  const auto threads = grid.threads.axes();
  const auto size = grid.group_size.axes();
  const auto is_cut = [&](unsigned axis) { return threads[axis] % size[axis] != 0; };
  // Cutting the slowest axis only drops the last threads; cutting a faster one renumbers the rest.
  const bool renumbers = (is_cut(0) && size[1] * size[2] > 1) || (is_cut(1) && size[2] > 1);
  if (renumbers && kernel.observes_simdgroups) return Edges::repacked;
  return is_cut(0) || is_cut(1) || is_cut(2) ? Edges::masked : Edges::whole;
}

bool overlap(const Binding& a, const Binding& b) {
  return a.address < b.address + b.size && b.address < a.address + a.size;
}

std::string identity_of(const Specialization& specialization) {
  std::string text =
      concat(int{static_cast<std::uint8_t>(specialization.edges)}, specialization.disjoint,
             specialization.is_compact, specialization.is_wide, ' ', specialization.whole_vectors);
  for (const std::uint32_t size : specialization.group_size) text += ' ' + std::to_string(size);
  for (const std::uint16_t room : specialization.inline_room) text += ' ' + std::to_string(room);
  return text;
}

/// What machine code depends on in the source but cannot see in the IR: annotations are gone.
std::string identity_of(const KernelInfo& kernel) {
  std::string text = digest({kernel.name, kernel.symbol});
  for (const Parameter& parameter : kernel.parameters) {
    const DataType& type = parameter.type;
    text += concat('\n', parameter.name, ' ', parameter.builtin, ' ', parameter.index, ' ',
                   parameter.is_optional, ' ', name_of(type.element), ' ', type.size, ' ',
                   type.alignment, ' ', parameter.declared_type);
  }
  return text;
}

}  // namespace

struct PipelineState::Variant {
  Variant(const KernelInfo& kernel, const Specialization& specialization, KernelCode compiled)
      : specialization(specialization),
        layout(kernel, specialization),
        first(std::move(compiled)),
        prover(first.facts.bounds) {}

  Specialization specialization;
  LaunchLayout layout;
  /// With no code, if that depends on what the prover finds.
  KernelCode first;
  Prover prover;
  Memo<std::uint32_t, Executable> executables;
};

PipelineState::PipelineState(Device device, Library library, std::string_view kernel,
                             const FunctionConstants& constants)
    : device(device),
      library(std::move(library)),
      kernel(this->library.kernel(kernel)),
      constants_(this->library.state().encode_constants(this->kernel, constants)) {}

PipelineState::~PipelineState() = default;

Specialization PipelineState::specialize(const ArgumentTable& arguments, const Grid& grid,
                                         const LaunchHeader& header) const {
  Specialization result{.group_size = checked_group_size(kernel, grid.group_size)};
  result.edges = edges_of(kernel, grid);
  const bool is_gpu = device.info().kind == DeviceKind::cuda;
  result.is_compact =
      is_gpu && std::ranges::equal(header.groups, max_groups_at_once, std::less_equal());

  llvm::SmallVector<const Binding*, max_bindings> buffers;
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.kind != Parameter::Kind::buffer) continue;
    const Binding& binding = arguments.binding(parameter.index);
    if (binding.kind == Binding::Kind::bytes) {
      result.inline_room[parameter.index] = inline_room_for(parameter, binding.size);
      continue;
    }
    result.is_compact &= binding.size <= INT32_MAX;
    if (is_gpu && (binding.address | binding.size) % vector_bytes == 0) {
      result.whole_vectors |= 1U << parameter.index;
    }
    for (const Binding* other : buffers) result.disjoint &= !overlap(binding, *other);
    buffers.push_back(&binding);
  }
  const std::uint64_t threads = grid.threads.x * grid.threads.y * grid.threads.z;
  result.is_wide = result.is_compact && !kernel.observes_threadgroups &&
                   header.groups[0] >= min_wide_groups &&
                   threads >= min_wide_threads_per_core * device.info().cores;
  return result;
}

KernelCode PipelineState::compile_or_recall(const Specialization& specialization,
                                            std::optional<std::uint32_t> proven) const {
  const Library::State& source = library.state();
  const Backend& backend = device.backend();
  std::string key = digest({source.identity, backend.target(), identity_of(kernel),
                            identity_of(specialization), proven ? std::to_string(*proven) : ""});
  for (const auto& [symbol, bytes] : constants_) key = digest({key, symbol, bytes});
  if (auto cached = read_cached<KernelCode>(key)) return std::move(*cached);

  const KernelRequest request{source.parsed,  kernel,        constants_,
                              specialization, source.guards, proven};
  KernelCode code = compile_safely(kernel, [&] { return backend.compile(request); });
  write_cached(key, code);
  return code;
}

std::unique_ptr<PipelineState::Variant> PipelineState::make_variant(
    const Specialization& specialization) const {
  return std::make_unique<Variant>(kernel, specialization,
                                   compile_or_recall(specialization, std::nullopt));
}

Executable& PipelineState::executable_for(Variant& variant,
                                          std::span<const std::byte> block) const {
  const bool awaits_proof = !variant.first.facts.bounds.obligations.empty();
  const std::uint32_t proven = awaits_proof ? variant.prover.proven_objects(block) : 0;
  return variant.executables.find_or_make(proven, [&] {
    return device.backend().load(
        awaits_proof ? compile_or_recall(variant.specialization, proven) : variant.first,
        kernel.name);
  });
}

void PipelineState::pack(const Variant& variant, const ArgumentTable& arguments,
                         PreparedLaunch& launch) const {
  auto* block = launch.bytes().data();
  const std::uint64_t limit = device.info().max_threadgroup_memory;
  std::uint64_t arena = llvm::alignTo(variant.first.facts.threadgroup_bytes, vector_bytes);
  std::uint64_t asked = variant.first.facts.threadgroup_bytes;

  for (std::size_t position = 0; position < kernel.parameters.size(); ++position) {
    const Parameter& parameter = kernel.parameters[position];
    Slot slot{};
    if (parameter.kind == Parameter::Kind::builtin) continue;
    if (parameter.kind == Parameter::Kind::threadgroup_memory) {
      // Metal counts threadgroup memory in whole vectors.
      const std::uint64_t size = arguments.threadgroup_memory(parameter.index);
      slot = {arena, llvm::alignTo(std::min(size, limit + 1), vector_bytes)};
      arena += slot.size;
      asked = llvm::SaturatingAdd(asked, size);
    } else {
      const Binding& binding = arguments.binding(parameter.index);
      slot = {binding.address, binding.size};
      if (binding.kind == Binding::Kind::bytes) {
        std::ranges::copy(arguments.inline_bytes().subspan(binding.address, binding.size),
                          block + variant.layout.inline_bytes[parameter.index]);
      }
    }
    std::memcpy(block + variant.layout.slots[position], &slot, sizeof slot);
  }

  if (arena > limit) {
    refuse(kernel, concat("it needs ", std::max(asked, std::min(arena, limit + 1)),
                          " bytes of threadgroup memory (", variant.first.facts.threadgroup_bytes,
                          " in variables, the rest in threadgroup_memory), and ",
                          device.info().name, " has ", limit));
  }
  launch.threadgroup_bytes = arena;
}

PreparedLaunch PipelineState::prepare(const ArgumentTable& arguments, const Grid& asked) {
  check_bindings(kernel, arguments, device);
  PreparedLaunch launch;
  if (std::ranges::min(asked.threads.axes()) == 0) return launch;

  const Grid grid = with_full_simdgroups(kernel, asked);
  LaunchHeader header{};
  check_grid(kernel, grid, header);
  const Specialization specialization = specialize(arguments, grid, header);
  Variant& variant =
      variants_.find_or_make(specialization, [&] { return make_variant(specialization); });
  check_uses(kernel, arguments, variant.first.facts);

  launch.simdgroups = specialization.simdgroups();
  launch.block.resize(variant.layout.size / vector_bytes);
  std::memcpy(launch.block.data(), &header, sizeof header);
  pack(variant, arguments, launch);
  launch.executable = &executable_for(variant, launch.bytes());
  return launch;
}

void PreparedLaunch::run(Stream& stream) {
  if (!executable) return;
  stream.launch({*executable, bytes(), simdgroups, threadgroup_bytes});
}

Pipeline::Pipeline(Device device, const Library& library, std::string_view kernel,
                   const FunctionConstants& constants)
    : state_(std::make_shared<PipelineState>(device, library, kernel, constants)) {}

Device Pipeline::device() const { return state_->device; }

const KernelInfo& Pipeline::kernel() const { return state_->kernel; }

Size Pipeline::default_group_size(Size threads) const {
  return fitting_group_size(kernel(), threads);
}

}  // namespace anymetal
