#include "compiler/pass_runner.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include <cstdlib>

namespace anymetal {

using namespace llvm;

struct PassRunner::State {
  explicit State(TargetMachine* machine) : builder(machine) {
    // Kernels have no C library, so no loop may turn into a call of one.
    TargetLibraryInfoImpl no_library((Triple()));
    no_library.disableAllFunctions();
    functions.registerPass([&] { return TargetLibraryAnalysis(no_library); });
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graph);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);
  }

  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager call_graph;
  ModuleAnalysisManager modules;
  StringMap<FunctionPassManager> parsed;
};

PassRunner::PassRunner(TargetMachine* machine) : state_(std::make_unique<State>(machine)) {}

PassRunner::~PassRunner() = default;

FunctionAnalysisManager& PassRunner::function_analyses() { return state_->functions; }

void PassRunner::forget() {
  state_->modules.clear();
  state_->call_graph.clear();
  state_->functions.clear();
  state_->loops.clear();
}

void PassRunner::run(Function& function, StringRef pipeline) {
  auto [entry, is_new] = state_->parsed.try_emplace(pipeline);
  if (is_new) cantFail(state_->builder.parsePassPipeline(entry->second, pipeline));
  forget();
  entry->second.run(function, state_->functions);
  forget();
}

void PassRunner::run(Module& module, StringRef pipeline) {
  ModulePassManager passes;
  cantFail(state_->builder.parsePassPipeline(passes, pipeline));
  forget();
  passes.run(module, state_->modules);
  forget();
}

void checkpoint(const Module& module, StringRef step) {
  static const bool dumps = std::getenv("ANYMETAL_DUMP_IR") != nullptr;
  if (!dumps) return;
  errs() << "; ---- after " << step << "\n" << module;
  verifyModule(module, &errs());
}

std::string generate_code(Module& module, TargetMachine& machine, bool as_text) {
  std::string problems;
  raw_string_ostream problem_stream(problems);
  if (verifyModule(module, &problem_stream)) report_fatal_error("invalid IR: " + Twine(problems));

  // By default, LLVM ends the process on an error in code generation.
  module.getContext().setDiagnosticHandlerCallBack([](const DiagnosticInfo* info, void* /*user*/) {
    if (info->getSeverity() != DS_Error) return;
    std::string text;
    raw_string_ostream stream(text);
    DiagnosticPrinterRawOStream printer(stream);
    info->print(printer);
    report_fatal_error(Twine(text));
  });

  SmallString<0> code;
  raw_svector_ostream out(code);
  legacy::PassManager passes;
  machine.addPassesToEmitFile(
      passes, out, nullptr, as_text ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile);
  passes.run(module);
  return std::string(code);
}

}  // namespace anymetal
