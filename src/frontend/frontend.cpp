#include "frontend/frontend.h"

#include <clang/Basic/TargetInfo.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <clang/Parse/Parser.h>
#include <clang/Sema/EnterExpressionEvaluationContext.h>
#include <clang/Serialization/ASTWriter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include "base/crash_recovery.h"
#include "base/text.h"
#include "frontend/diagnostics.h"
#include "frontend/language_rules.h"
#include "frontend/library_module.h"
#include "frontend/reflection.h"
#include "frontend/source_files.h"
#include "frontend/target.h"
#include "frontend/token_adapter.h"

namespace anymetal {
namespace {

using namespace clang;

constexpr std::array clang_arguments{
    "-triple=unknown64-unknown-unknown",
    "-xc++",
    // For deducing `this`, and since C++20 silently drops `i` from `t[i, j]`.
    "-std=c++23",
    "-fdeclspec",
    "-fconvergent-functions",
    "-ffp-contract=on",
    "-ffloat16-excess-precision=none",
    "-fbfloat16-excess-precision=none",
    // Conversions to integers saturate.
    "-fno-strict-float-cast-overflow",
    "-ffreestanding",
    "-fno-builtin",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fno-use-cxa-atexit",
    "-fgnuc-version=4.2.1",
    "-nostdsysteminc",
    "-nobuiltininc",
    // A faulty kernel may compute nonsense, but its code must stay whole.
    "-fno-finite-loops",
    "-fno-strict-return",
    "-no-enable-noundef-analysis",
    "-disable-O0-optnone",
    "-disable-pragma-debug-crash",
    "-ferror-limit",
    "20",
    "-fshow-overloads=best",
    "-fmacro-backtrace-limit=4",
    "-Wno-c++11-narrowing",
    "-Wno-deprecated",
    "-Wno-ambiguous-reversed-operator",
    "-Wno-builtin-macro-redefined",
    "-Wno-macro-redefined",
    "-Wno-duplicate-decl-specifier",
    "-Wno-c99-designator",
    "-Wno-undefined-internal",
    "-Werror=vla-cxx-extension",
};

/// Parses the adapted tokens in place of the file's own.
class MetalAction : public ASTFrontendAction {
 protected:
  bool BeginSourceFileAction(CompilerInstance& compiler) override {
    // Alone, this only lets methods have an address space.
    compiler.getLangOpts().OpenCLCPlusPlus = true;
    return true;
  }

  void ExecuteAction() override {
    CompilerInstance& compiler = getCompilerInstance();
    compiler.createSema(getTranslationUnitKind(), nullptr);
    Sema& sema = compiler.getSema();
    Preprocessor& preprocessor = compiler.getPreprocessor();
    ASTConsumer& consumer = compiler.getASTConsumer();

    // The parser comes first, as it owns the handlers of `#pragma unroll` and its kin.
    Parser parser(preprocessor, sema, /*SkipFunctionBodies=*/false);
    preprocessor.EnterMainSourceFile();
    if (auto* prelude = sema.Context.getExternalSource()) prelude->StartTranslationUnit(&consumer);
    tokens_ = lex_as_cpp(preprocessor, pragmas_);
    if (compiler.getDiagnostics().hasFatalErrorOccurred()) return;
    preprocessor.EnterTokenStream(tokens_, /*DisableMacroExpansion=*/true, /*IsReinject=*/true);

    parser.Initialize();
    const EnterExpressionEvaluationContext evaluated(
        sema, Sema::ExpressionEvaluationContext::PotentiallyEvaluated);
    Parser::DeclGroupPtrTy group;
    auto imports = Sema::ModuleImportState::NotACXX20Module;
    for (bool done = parser.ParseFirstTopLevelDecl(group, imports); !done;
         done = parser.ParseTopLevelDecl(group, imports)) {
      if (group) consumer.HandleTopLevelDecl(group.get());
    }
    consumer.HandleTranslationUnit(sema.Context);
    finish(sema);
  }

  virtual void finish(Sema& /*sema*/) {}

  const MathPragmas& pragmas() const { return pragmas_; }

 private:
  std::vector<Token> tokens_;
  MathPragmas pragmas_;
};

class PrecompileAction final : public MetalAction {
 public:
  std::string result() const { return {buffer_->Data.begin(), buffer_->Data.end()}; }

 private:
  TranslationUnitKind getTranslationUnitKind() override { return TU_Prefix; }

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler,
                                                 StringRef /*file*/) override {
    compiler.getLangOpts().CompilingPCH = true;
    // Or each library would instantiate all that the headers' own functions use.
    compiler.getLangOpts().PCHInstantiateTemplates = true;
    return std::make_unique<PCHGenerator>(
        compiler.getPreprocessor(), compiler.getModuleCache(), prelude_path, "", buffer_,
        compiler.getCodeGenOpts(), ArrayRef<std::shared_ptr<ModuleFileExtension>>(),
        /*AllowASTWithErrors=*/false, /*IncludeTimestamps=*/false);
  }

  std::shared_ptr<PCHBuffer> buffer_ = std::make_shared<PCHBuffer>();
};

/// Checks and collects the user's declarations, instantiated templates included.
class DeclarationCollector final : public ASTConsumer {
 public:
  explicit DeclarationCollector(std::vector<Decl*>& declarations) : declarations_(declarations) {}

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl* declaration : group) {
      const SourceManager& sources = declaration->getASTContext().getSourceManager();
      if (sources.isInSystemHeader(declaration->getLocation())) continue;
      check_language_rules(*declaration);
      declarations_.push_back(declaration);
    }
    return true;
  }

 private:
  std::vector<Decl*>& declarations_;
};

class LibraryAction final : public MetalAction {
 public:
  explicit LibraryAction(ParsedLibrary& library) : library_(library) {}

 private:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler,
                                                 StringRef /*file*/) override {
    auto generator = CreateLLVMCodeGen(compiler, "library", context_);
    generator_ = generator.get();
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<DeclarationCollector>(declarations_));
    consumers.push_back(std::move(generator));
    return std::make_unique<MultiplexConsumer>(std::move(consumers));
  }

  void finish(Sema& sema) override {
    if (sema.getDiagnostics().hasErrorOccurred()) return;
    reflect(std::vector(declarations_), sema, *generator_, library_);
    if (sema.getDiagnostics().hasErrorOccurred()) return;
    store_module(*generator_->GetModule(), pragmas(), library_);
  }

  ParsedLibrary& library_;
  llvm::LLVMContext context_;
  CodeGenerator* generator_ = nullptr;
  std::vector<Decl*> declarations_;
};

struct Job {
  std::string_view source;
  const std::string& name;
  const CompileOptions& options;
  std::string_view prelude;
};

void configure(CompilerInstance& compiler, const Job& job) {
  CompilerInvocation::CreateFromArgs(compiler.getInvocation(), clang_arguments,
                                     compiler.getDiagnostics());
  ProcessWarningOptions(compiler.getDiagnostics(), compiler.getDiagnosticOpts(),
                        compiler.getVirtualFileSystem());

  HeaderSearchOptions& headers = compiler.getHeaderSearchOpts();
  for (const auto& folder : job.options.include_dirs) {
    headers.AddPath(folder.string(), frontend::Angled, /*IsFramework=*/false, true);
  }
  headers.AddPath(system_include_dir, frontend::System, /*IsFramework=*/false, true);

  PreprocessorOptions& preprocessor = compiler.getPreprocessorOpts();
  for (const auto& [name, value] : job.options.defines) {
    preprocessor.addMacroDef(concat(name, '=', value));
  }
  if (!job.prelude.empty()) {
    preprocessor.ImplicitPCHInclude = prelude_path;
    preprocessor.DisablePCHOrModuleValidation = DisableValidationForModuleKind::All;
  }
  compiler.setTarget(make_metal_target(compiler.getTargetOpts()));
  compiler.getTarget().adjust(compiler.getDiagnostics(), compiler.getLangOpts(), nullptr);
}

void run_action(MetalAction& action, const Job& job, DiagnosticLog& log, FileObservations& files) {
  // Not `ExecuteAction`, which would make a target of its own.
  CompilerInstance compiler;
  compiler.setVirtualFileSystem(make_file_system(job.source, job.name, job.prelude, files));
  compiler.createDiagnostics(new DiagnosticPrinter(log, compiler.getDiagnosticOpts()));
  configure(compiler, job);
  if (action.BeginSourceFile(compiler, FrontendInputFile(job.name, Language::CXX))) {
    llvm::consumeError(action.Execute());
    action.EndSourceFile();
  }
}

/// Returns the warnings.
std::string run_clang(const Job& job, llvm::function_ref<void(DiagnosticLog&)> work) {
  if (job.source.size() > max_source_size) {
    throw CompileError(concat(job.name, " is larger than ", max_source_size >> 20, " MiB"),
                       {job.name});
  }
  DiagnosticLog log;
  const std::string failure = run_with_crash_recovery([&] { work(log); });
  // Clang can crash while it recovers from an error. The error is then all that matters.
  if (!failure.empty() && !log.has_errors) {
    log.text += concat(job.name, ": error: the compiler gave up: ", failure, '\n');
  }
  if (log.has_errors || !failure.empty()) {
    if (log.first_error.file.empty()) log.first_error.file = job.name;
    throw CompileError(StringRef(log.text).rtrim().str(), log.first_error);
  }
  return log.text;
}

}  // namespace

ParsedLibrary parse_library(std::string_view source, const std::string& name,
                            const CompileOptions& options, std::string_view prelude) {
  const Job job{source, name, options, prelude};
  ParsedLibrary library;
  library.fast_math = options.fast_math;
  library.warnings = run_clang(job, [&](DiagnosticLog& log) {
    LibraryAction action(library);
    run_action(action, job, log, library.files);
  });
  return library;
}

std::string precompile_prelude() {
  // An embedded file, since whoever loads the result must find it too.
  const std::string name = concat(system_include_dir, "/anymetal/prelude.h");
  const CompileOptions options;
  const Job job{{}, name, options, {}};
  std::string prelude;
  run_clang(job, [&](DiagnosticLog& log) {
    PrecompileAction action;
    FileObservations files;
    run_action(action, job, log, files);
    prelude = action.result();
  });
  return prelude;
}

}  // namespace anymetal
