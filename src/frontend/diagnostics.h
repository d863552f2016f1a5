#pragma once

#include <clang/Basic/Diagnostic.h>
#include <llvm/Support/raw_ostream.h>

#include <memory>
#include <string>

#include "anymetal/error.h"

namespace clang {
class TextDiagnostic;
}

namespace anymetal {

struct DiagnosticLog {
  std::string text;
  SourceLocation first_error;
  bool has_errors = false;
};

/// Prints Clang's diagnostics into a log, with types spelled as in MSL.
class DiagnosticPrinter final : public clang::DiagnosticConsumer {
 public:
  DiagnosticPrinter(DiagnosticLog& log, clang::DiagnosticOptions& options);
  ~DiagnosticPrinter() override;

  void BeginSourceFile(const clang::LangOptions& language, const clang::Preprocessor*) override;
  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& diagnostic) override;

 private:
  DiagnosticLog& log_;
  clang::DiagnosticOptions& options_;
  llvm::raw_string_ostream out_;
  std::unique_ptr<clang::TextDiagnostic> renderer_;
};

/// Goes before the names of the user's that are keywords in C++23.
inline constexpr llvm::StringLiteral renamed_keyword_prefix = "__name_";

/// Respells the keywords in text that Clang printed.
std::string in_metal_terms(std::string message);

/// Reports an error of our own at a place in the source.
void report_error(clang::DiagnosticsEngine& engine, clang::SourceLocation where,
                  const llvm::Twine& message);

}  // namespace anymetal
