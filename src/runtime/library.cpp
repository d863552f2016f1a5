#include <llvm/ADT/StringExtras.h>

#include "anymetal/error.h"
#include "base/crash_recovery.h"
#include "base/digest.h"
#include "base/text.h"
#include "cpu/codegen.h"
#include "cuda/codegen.h"
#include "frontend/embedded_headers.h"
#include "frontend/frontend.h"
#include "frontend/source_files.h"
#include "runtime/disk_cache.h"
#include "runtime/launch_checks.h"
#include "runtime/library_state.h"

namespace anymetal {
namespace {

constexpr std::size_t max_suggestions = 5;

ParsedLibrary parse_or_recall(std::string_view source, const std::string& name,
                              const CompileOptions& options) {
  std::string key = digest({"library", source, name, options.fast_math ? "fast" : "safe"});
  for (const auto& folder : options.include_dirs) key = digest({key, "-I", folder.native()});
  for (const auto& [macro, value] : options.defines) key = digest({key, "-D", macro, value});

  if (auto cached = read_cached<ParsedLibrary>(key); cached && still_hold(cached->files)) {
    return std::move(*cached);
  }
  ParsedLibrary parsed = parse_library(source, name, options, embedded_prelude());
  write_cached(key, parsed);
  return parsed;
}

std::string nearest_names(std::span<const KernelInfo> kernels, llvm::StringRef wanted) {
  std::vector<std::pair<unsigned, llvm::StringRef>> ranked;
  for (const KernelInfo& kernel : kernels) {
    ranked.emplace_back(wanted.take_front(256).edit_distance(kernel.name), kernel.name);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), max_suggestions));
  return llvm::join(llvm::make_second_range(ranked), ", ");
}

}  // namespace

Library Library::compile(std::string_view source, const CompileOptions& options,
                         const std::string& name) {
  auto state = std::make_shared<State>();
  state->parsed = parse_or_recall(source, name, options);
  state->guards = options.guards;
  state->identity =
      digest({state->parsed.bitcode, concat(state->parsed.fast_math, options.guards)});
  for (const KernelInfo& kernel : state->parsed.kernels) {
    state->kernels_by_name[kernel.name] = &kernel;
  }
  return Library(std::move(state));
}

Library Library::compile_file(const std::filesystem::path& path, const CompileOptions& options) {
  return compile(read_source(path), options, path);
}

std::span<const KernelInfo> Library::kernels() const { return state_->parsed.kernels; }

std::span<const FunctionConstantInfo> Library::function_constants() const {
  return state_->parsed.constants;
}

const std::string& Library::warnings() const { return state_->parsed.warnings; }

const KernelInfo& Library::kernel(std::string_view name) const {
  const auto found = state_->kernels_by_name.find(name);
  if (found != state_->kernels_by_name.end()) return *found->second;
  if (kernels().empty()) {
    throw LaunchError(concat("no kernel named '", name, "': the library has none"));
  }
  throw LaunchError(
      concat("no kernel named '", name, "'; ",
             kernels().size() > max_suggestions ? "the nearest are " : "the library has ",
             nearest_names(kernels(), name)));
}

std::string Library::emit(std::string_view kernel_name, CodeForm form,
                          const FunctionConstants& constants, Size group_size) const {
  const KernelInfo& info = kernel(kernel_name);
  const ConstantBytes bytes = state_->encode_constants(info, constants);
  Specialization usual{.group_size = checked_group_size(info, group_size),
                       .is_compact = form == CodeForm::ptx,
                       .whole_vectors = form == CodeForm::ptx ? UINT32_MAX : 0};
  for (const Parameter& parameter : info.parameters) {
    if (parameter.is_reference && !parameter.is_writable &&
        parameter.kind == Parameter::Kind::buffer &&
        parameter.type.size <= ArgumentTable::max_inline_bytes / max_bindings) {
      usual.inline_room.at(parameter.index) = inline_room_for(parameter, parameter.type.size);
    }
  }
  const KernelRequest request{state_->parsed, info, bytes, usual, state_->guards, UINT32_MAX};
  return compile_safely(info,
                        [&] {
                          if (form == CodeForm::ptx) {
                            return cuda::compile_to_ptx(request, cuda::newest_architecture);
                          }
                          return cpu::compile(request, form == CodeForm::ir
                                                           ? cpu::Output::scalar_ir
                                                           : cpu::Output::assembly);
                        })
      .code;
}

ConstantBytes Library::State::encode_constants(const KernelInfo& kernel,
                                               const FunctionConstants& values) const {
  ConstantBytes encoded;
  for (const auto& [index, numbers] : values) {
    bool is_declared = false;
    for (const FunctionConstantInfo& constant : parsed.constants) {
      if (constant.index != index) continue;
      is_declared = true;
      const DataType& type = constant.type;
      const std::string subject = concat("function constant ", index, " ('", constant.name, "')");
      if (numbers.size() != type.components && numbers.size() != 1) {
        refuse(kernel, concat(subject, " has ", type.components, " component(s), but got ",
                              numbers.size()));
      }
      std::string& bytes = encoded[constant.symbol] = std::string(type.size, '\0');
      try {
        for (std::size_t i = 0; i < type.components; ++i) {
          encode(numbers[i % numbers.size()], type.element,
                 std::as_writable_bytes(std::span(bytes)).subspan(i * size_of(type.element)));
        }
      } catch (const Error& error) {
        refuse(kernel, concat(subject, ": ", error.what()));
      }
    }
    if (!is_declared) refuse(kernel, concat("the library has no function constant ", index));
  }
  return encoded;
}

KernelCode compile_safely(const KernelInfo& kernel, llvm::function_ref<KernelCode()> compile) {
  KernelCode code;
  const std::string failure = run_with_crash_recovery([&] { code = compile(); });
  if (!failure.empty()) {
    throw CompileError(
        concat("cannot compile kernel '", kernel.name, "': the compiler gave up: ", failure));
  }
  return code;
}

}  // namespace anymetal
