#pragma once

#include <llvm/IR/PassManager.h>

#include <memory>

namespace llvm {
class TargetMachine;
}

namespace anymetal {

/// Runs LLVM's own passes, named as `opt -passes=` names them.
class PassRunner {
 public:
  explicit PassRunner(llvm::TargetMachine* machine = nullptr);
  ~PassRunner();

  void run(llvm::Function& function, llvm::StringRef pipeline);
  void run(llvm::Module& module, llvm::StringRef pipeline);

  /// Valid until the next `run` or `forget`.
  template <typename Analysis>
  auto& analysis(llvm::Function& function) {
    return function_analyses().getResult<Analysis>(function);
  }
  /// Drops what `analysis` has computed. Call it after changing the IR by hand.
  void forget();

 private:
  llvm::FunctionAnalysisManager& function_analyses();

  struct State;
  std::unique_ptr<State> state_;
};

/// Shows the IR after a step, and verifies it, if the variable ANYMETAL_DUMP_IR is set.
void checkpoint(const llvm::Module& module, llvm::StringRef step);

/// Generates an object file or assembly text.
std::string generate_code(llvm::Module& module, llvm::TargetMachine& machine, bool as_text);

}  // namespace anymetal
