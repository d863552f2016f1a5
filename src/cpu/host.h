// The processor that we generate code for: this one, unless ANYMETAL_CPU names a model of LLVM's,
// such as "haswell", that this one can run.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace anymetal::cpu {

struct Host {
  std::string model;
  /// Such as "+avx2,-avx512f"; empty where the model says it all.
  std::string features;
};
const Host& host();

/// Takes one of LLVM's feature names, such as "avx512f".
bool host_has(std::string_view feature);

std::unique_ptr<llvm::TargetMachine> make_host_machine();

/// Lets a function use the widest vectors there are.
void tune_for_host(llvm::Function& function);

}  // namespace anymetal::cpu
