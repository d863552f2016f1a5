#include "frontend/token_adapter.h"

#include <clang/Lex/Pragma.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include "frontend/diagnostics.h"

namespace anymetal {
namespace {

using namespace clang;
using Tokens = llvm::ArrayRef<Token>;

/// Far above real use: ggml's whole library is half a million tokens.
constexpr std::size_t max_tokens = std::size_t{1} << 24;

class MetalPragmaHandler final : public PragmaHandler {
 public:
  explicit MetalPragmaHandler(MathPragmas& pragmas) : PragmaHandler("METAL"), pragmas_(pragmas) {}

  void HandlePragma(Preprocessor& preprocessor, PragmaIntroducer /*introducer*/,
                    Token& token) override {
    std::string text;
    for (preprocessor.LexUnexpandedToken(token); !token.isOneOf(tok::eod, tok::eof);
         preprocessor.LexUnexpandedToken(token)) {
      text += preprocessor.getSpelling(token);
    }
    if (text == "fpmath_mode(safe)") pragmas_.safe = true;
    if (text == "fpcontract(off)") pragmas_.safe = pragmas_.no_contraction = true;
  }

 private:
  MathPragmas& pragmas_;
};

/// Stops macros that double at each level, which never reach the token count when they grow
/// inside another macro's arguments.
class ExpansionLimit final : public PPCallbacks {
 public:
  void MacroExpands(const Token& /*name*/, const MacroDefinition& macro, SourceRange /*range*/,
                    const MacroArgs* /*arguments*/) override {
    expanded_ += 1 + macro.getMacroInfo()->getNumTokens();
    if (expanded_ > max_tokens) llvm::report_fatal_error("its macros expand to too many tokens");
  }

 private:
  std::size_t expanded_ = 0;
};

bool has_name(const Token& token, llvm::StringRef name) {
  return token.is(tok::identifier) && token.getIdentifierInfo()->getName() == name;
}

/// The length of the bracketed run that starts `tokens`, or 0 if it never closes.
std::size_t balanced_length(Tokens tokens) {
  int depth = 0;
  for (std::size_t i = 0; i < tokens.size() && tokens[i].isNot(tok::semi); ++i) {
    depth += tokens[i].isOneOf(tok::l_paren, tok::l_square, tok::l_brace);
    depth -= tokens[i].isOneOf(tok::r_paren, tok::r_square, tok::r_brace);
    if (depth == 0) return i + 1;
  }
  return 0;
}

class Adapter {
 public:
  explicit Adapter(Preprocessor& preprocessor) : preprocessor_(preprocessor) {
    for (const auto keyword :
         {tok::kw___global, tok::kw___local, tok::kw___constant, tok::kw___private}) {
      preprocessor.getIdentifierTable().get(tok::getKeywordSpelling(keyword), keyword);
    }
  }

  std::vector<Token> adapt(Tokens tokens) {
    out_.reserve(tokens.size() + tokens.size() / 4);
    while (!tokens.empty()) {
      where_ = tokens.front().getLocation();
      tokens = tokens.drop_front(adapt_front(tokens));
    }
    return std::move(out_);
  }

 private:
  /// Returns how many tokens it took.
  std::size_t adapt_front(Tokens tokens) {
    const Token& token = tokens.front();
    switch (token.getKind()) {
      case tok::l_square:
        if (const std::size_t length = adapt_attribute_list(tokens)) return length;
        break;
      case tok::identifier:
        if (const std::size_t length = adapt_keyword(tokens)) return length;
        break;
      case tok::numeric_constant:
        if (adapt_float_literal(token)) return 1;
        break;
      case tok::kw_double:
        report_error(preprocessor_.getDiagnostics(), where_, "'double' is not supported in Metal");
        break;
      // We parse as C++23 for our headers' sake, but MSL is C++17.
      case tok::kw_char8_t:
      case tok::kw_co_await:
      case tok::kw_co_return:
      case tok::kw_co_yield:
      case tok::kw_concept:
      case tok::kw_consteval:
      case tok::kw_constinit:
      case tok::kw_requires:
        if (preprocessor_.getSourceManager().isInSystemHeader(where_)) break;
        emit_word((renamed_keyword_prefix + token.getIdentifierInfo()->getName()).str());
        return 1;
      default:
        break;
    }
    out_.push_back(token);
    return 1;
  }

  std::size_t adapt_keyword(Tokens tokens) {
    const llvm::StringRef name = tokens.front().getIdentifierInfo()->getName();
    const tok::TokenKind address_space = llvm::StringSwitch<tok::TokenKind>(name)
                                             .Case("device", tok::kw___global)
                                             .Case("threadgroup", tok::kw___local)
                                             .Case("constant", tok::kw___constant)
                                             .Case("thread", tok::kw___private)
                                             .Default(tok::unknown);
    if (address_space != tok::unknown) {
      emit_word(tok::getKeywordSpelling(address_space));
      return 1;
    }
    if (name == "kernel" || name == "vertex" || name == "fragment") {
      emit_annotation(name, {});
      return 1;
    }
    // Device memory is coherent already.
    if (name == "coherent" && tokens.size() > 3 && tokens[1].is(tok::l_paren) &&
        (has_name(tokens[2], "device") || has_name(tokens[2], "system"))) {
      return 4;
    }
    return 0;
  }

  bool adapt_float_literal(const Token& token) {
    llvm::SmallString<32> storage;
    llvm::StringRef digits = preprocessor_.getSpelling(token, storage);
    const bool is_hex = digits.starts_with_insensitive("0x");
    const bool is_float = digits.find_first_of(is_hex ? "pP" : ".eE") != llvm::StringRef::npos;
    if (is_hex && !is_float) return false;

    const llvm::StringRef point = is_float ? "" : ".";
    if (digits.consume_back_insensitive("h")) {
      emit_literal(tok::numeric_constant, digits + point + "f16");
    } else if (digits.consume_back_insensitive("bf")) {
      emit_word("__bf16");
      emit(tok::l_brace);
      emit_literal(tok::numeric_constant, digits + point + "f");
      emit(tok::r_brace);
    } else if (is_float && !llvm::isAlpha(digits.back()) && !digits.ends_with("f16")) {
      // -cl-single-precision-constant would not do: instantiating a template drops its cast.
      emit_literal(tok::numeric_constant, digits + "f");
    } else {
      return false;
    }
    return true;
  }

  std::size_t adapt_attribute_list(Tokens tokens) {
    if (tokens.size() < 2 || tokens[1].isNot(tok::l_square)) return 0;
    const std::size_t length = balanced_length(tokens);
    if (length < 4 || tokens[length - 2].isNot(tok::r_square)) return 0;

    for (Tokens list = tokens.slice(2, length - 4); !list.empty();) {
      std::size_t end = 0;
      while (end < list.size() && list[end].isNot(tok::comma)) {
        end += std::max<std::size_t>(1, balanced_length(list.drop_front(end)));
      }
      if (end > 0) adapt_attribute(list.take_front(end));
      list = list.drop_front(std::min(end + 1, list.size()));
    }
    return length;
  }

  void adapt_attribute(Tokens attribute) {
    where_ = attribute.front().getLocation();
    const IdentifierInfo* identifier =
        attribute.front().isAnnotation() ? nullptr : attribute.front().getIdentifierInfo();
    const llvm::StringRef name = identifier ? identifier->getName() : "";
    const Tokens arguments = attribute.drop_front();

    const bool is_scoped = !arguments.empty() && arguments.front().is(tok::coloncolon);
    if (name.empty() || is_scoped ||
        llvm::is_contained({"deprecated", "fallthrough", "likely", "maybe_unused", "nodiscard",
                            "no_unique_address", "noreturn", "unlikely"},
                           name)) {
      emit(tok::l_square, tok::l_square);
      out_.insert(out_.end(), attribute.begin(), attribute.end());
      emit(tok::r_square, tok::r_square);
      return;
    }

    // Other attributes' arguments need not be expressions, as in `[[user(locn0)]]`.
    const bool keeps_arguments =
        llvm::is_contained({"buffer", "function_constant", "host_name",
                            "max_total_threads_per_threadgroup", "threadgroup"},
                           name);
    emit_annotation(name, keeps_arguments ? arguments : Tokens());
  }

  /// `argument` is empty or in parentheses.
  void emit_annotation(llvm::StringRef name, Tokens argument) {
    const auto emit_argument = [&] { out_.insert(out_.end(), argument.begin(), argument.end()); };
    emit_word("__attribute__");
    emit(tok::l_paren, tok::l_paren);
    if (name == "kernel") {
      emit_word("used");
      emit(tok::comma);
    }
    emit_word("annotate");
    emit(tok::l_paren);
    emit_literal(tok::string_literal, "\"" + name + "\"");
    if (!argument.empty()) {
      emit(tok::comma);
      // On a parameter this names a function constant, which an annotation could not hold.
      const bool may_vary = name == "function_constant";
      if (may_vary) {
        emit_word("__builtin_constant_p");
        emit_argument();
        emit(tok::question);
      }
      emit_argument();
      if (may_vary) {
        emit(tok::colon);
        emit_literal(tok::numeric_constant, "0xffffffff");
      }
    }
    emit(tok::r_paren, tok::r_paren, tok::r_paren);
  }

  template <typename... Kinds>
  void emit(tok::TokenKind kind, Kinds... more) {
    Token& token = out_.emplace_back();
    token.startToken();
    token.setKind(kind);
    token.setLocation(where_);
    token.setLength(1);
    (emit(more), ...);
  }

  void emit_word(llvm::StringRef word) {
    IdentifierInfo* identifier = preprocessor_.getIdentifierInfo(word);
    emit(identifier->getTokenID());
    out_.back().setIdentifierInfo(identifier);
  }

  void emit_literal(tok::TokenKind kind, const llvm::Twine& spelling) {
    emit(kind);
    preprocessor_.CreateString(spelling.str(), out_.back(), where_, where_);
  }

  Preprocessor& preprocessor_;
  clang::SourceLocation where_;
  std::vector<Token> out_;
};

}  // namespace

std::vector<Token> lex_as_cpp(Preprocessor& preprocessor, MathPragmas& pragmas) {
  preprocessor.AddPragmaHandler(new MetalPragmaHandler(pragmas));
  preprocessor.addPPCallbacks(std::make_unique<ExpansionLimit>());

  std::vector<Token> tokens;
  do {
    preprocessor.Lex(tokens.emplace_back());
    if (tokens.size() > max_tokens) llvm::report_fatal_error("it has too many tokens");
  } while (tokens.back().isNot(tok::eof));

  tokens = Adapter(preprocessor).adapt(tokens);
  // The parser looks ahead, and there is no lexer left to repeat the end of the file for it.
  tokens.insert(tokens.end(), 32, Token(tokens.back()));
  return tokens;
}

}  // namespace anymetal
