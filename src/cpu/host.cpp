#include "cpu/host.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Function.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <cstdlib>

#include "anymetal/error.h"
#include "base/text.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;

Triple host_triple() { return Triple(sys::getProcessTriple()); }

const Target& host_target() {
  static const Target* const target = [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    std::string unused;
    return TargetRegistry::lookupTarget(host_triple(), unused);
  }();
  return *target;
}

std::unique_ptr<MCSubtargetInfo> describe(const Host& cpu) {
  return std::unique_ptr<MCSubtargetInfo>(
      host_target().createMCSubtargetInfo(host_triple(), cpu.model, cpu.features));
}

Host detect_host() {
  if (const char* model = std::getenv("ANYMETAL_CPU")) {
    if (!describe({})->isCPUStringValid(model)) {
      throw DeviceError(concat("ANYMETAL_CPU names '", model, "', which LLVM does not know"));
    }
    return {model, ""};
  }
  std::vector<std::string> features;
  for (const auto& [name, present] : sys::getHostCPUFeatures()) {
    features.push_back((present ? "+" : "-") + name.str());
  }
  sort(features);
  return {sys::getHostCPUName().str(), join(features, ",")};
}

}  // namespace

const Host& host() {
  static const Host detected = detect_host();
  return detected;
}

bool host_has(std::string_view feature) {
  static const auto enabled = describe(host())->getEnabledProcessorFeatures();
  return any_of(enabled, [&](const SubtargetFeatureKV& entry) { return feature == entry.Key; });
}

std::unique_ptr<TargetMachine> make_host_machine() {
  return std::unique_ptr<TargetMachine>(
      host_target().createTargetMachine(host_triple(), host().model, host().features,
                                        TargetOptions(), Reloc::PIC_, CodeModel::Small));
}

void tune_for_host(Function& function) {
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
  // LLVM's refined estimates turn 0 and infinity into NaN.
  function.addFnAttr("reciprocal-estimates", "none");
}

}  // namespace anymetal::cpu
