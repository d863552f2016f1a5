#include "frontend/diagnostics.h"

#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/TextDiagnostic.h>

#include <array>
#include <utility>

namespace anymetal {
namespace {

constexpr std::size_t max_log_size = 1 << 20;

}  // namespace

std::string in_metal_terms(std::string message) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 9> spellings{{
      {renamed_keyword_prefix, ""},
      {"const __constant", "constant"},
      {"__constant", "constant"},
      {"__global", "device"},
      {"__local", "threadgroup"},
      {"__private", "thread"},
      {"_Float16", "half"},
      {"__bf16", "bfloat"},
      {"__msl::", ""},
  }};
  for (const auto& [theirs, ours] : spellings) {
    for (auto at = message.find(theirs); at != std::string::npos; at = message.find(theirs, at)) {
      message.replace(at, theirs.size(), ours);
    }
  }
  return message;
}

DiagnosticPrinter::DiagnosticPrinter(DiagnosticLog& log, clang::DiagnosticOptions& options)
    : log_(log), options_(options), out_(log.text) {}

DiagnosticPrinter::~DiagnosticPrinter() = default;

void DiagnosticPrinter::BeginSourceFile(const clang::LangOptions& language,
                                        const clang::Preprocessor* /*preprocessor*/) {
  renderer_ = std::make_unique<clang::TextDiagnostic>(out_, language, options_);
}

void DiagnosticPrinter::HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                                         const clang::Diagnostic& diagnostic) {
  DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
  const bool is_error = level >= clang::DiagnosticsEngine::Error;
  if (!is_error && log_.text.size() > max_log_size) return;
  log_.has_errors |= is_error;

  llvm::SmallString<128> formatted;
  diagnostic.FormatDiagnostic(formatted);
  const std::string message = in_metal_terms(formatted.str().str());
  if (!renderer_ || diagnostic.getLocation().isInvalid()) {
    out_ << (is_error ? "error: " : "note: ") << message << '\n';
    return;
  }

  const clang::FullSourceLoc where(diagnostic.getLocation(), diagnostic.getSourceManager());
  renderer_->emitDiagnostic(where, level, message, diagnostic.getRanges(), {});

  // An error inside our headers is blamed on the first line of the user's that its notes name.
  if (log_.has_errors && log_.first_error.line == 0 && !where.isInSystemHeader()) {
    const clang::PresumedLoc place = where.getFileLoc().getPresumedLoc();
    if (place.isValid()) {
      log_.first_error = {place.getFilename(), place.getLine(), place.getColumn()};
    }
  }
}

void report_error(clang::DiagnosticsEngine& engine, clang::SourceLocation where,
                  const llvm::Twine& message) {
  engine.Report(where, engine.getCustomDiagID(clang::DiagnosticsEngine::Error, "%0"))
      << message.str();
}

}  // namespace anymetal
