#include "frontend/vector_access.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Sema/Sema.h>

#include <bit>

namespace anymetal {
namespace {

using namespace clang;

/// Components of a vector, with one hexadecimal digit of `code` for each, lowest first.
struct Selection {
  Expr* vector;
  bool is_arrow;
  unsigned length;
  std::uint64_t code;

  unsigned component(unsigned i) const { return (code >> 4 * i) & 3; }
};

/// Looks into `v.__swizzleN[code]`, whether or not Clang has turned it into a call yet.
std::optional<Selection> as_swizzle(Expr* expression) {
  expression = expression->IgnoreParens();
  if (auto* resolved = dyn_cast<PseudoObjectExpr>(expression)) {
    expression = resolved->getSyntacticForm()->IgnoreParens();
  }
  auto* subscript = dyn_cast<MSPropertySubscriptExpr>(expression);
  auto* property = subscript ? dyn_cast<MSPropertyRefExpr>(subscript->getBase()) : nullptr;
  if (!property) return {};

  const auto source = [](Expr* operand) {
    auto* captured = dyn_cast<OpaqueValueExpr>(operand);
    return captured ? captured->getSourceExpr() : operand;
  };
  const llvm::StringRef name = property->getPropertyDecl()->getName();
  auto* code = dyn_cast<IntegerLiteral>(source(subscript->getIdx()));
  if (!code || !name.contains("_swizzle")) return {};
  return Selection{source(property->getBaseExpr()), property->isArrow(),
                   static_cast<unsigned>(name.back() - '0'), code->getValue().getZExtValue()};
}

std::optional<Selection> as_whole_vector(Expr* expression, bool is_arrow) {
  const QualType type = expression->getType();
  const auto shape = vector_shape(is_arrow ? type->getPointeeType() : type);
  if (!shape) return {};
  return Selection{expression, is_arrow, shape->length, 0x3210};
}

Expr* literal(Sema& sema, std::uint64_t value, SourceLocation where) {
  return sema.ActOnIntegerConstant(where, static_cast<std::int64_t>(value)).get();
}

/// `vector.member[index]`
ExprResult index_member(Sema& sema, const Selection& selection, const llvm::Twine& member,
                        Expr* index, SourceLocation where) {
  CXXScopeSpec no_scope;
  const DeclarationNameInfo name(&sema.Context.Idents.get(member.str()), where);
  const ExprResult array = sema.BuildMemberReferenceExpr(
      selection.vector, selection.vector->getType(), where, selection.is_arrow, no_scope, {},
      nullptr, name, nullptr, nullptr);
  if (array.isInvalid()) return array;
  return sema.ActOnArraySubscriptExpr(nullptr, array.get(), where, index, where);
}

}  // namespace

std::optional<VectorShape> vector_shape(QualType type) {
  if (type.isNull() || type->isDependentType()) return {};
  const auto* record =
      dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  if (!record || (record->getName() != "vec" && record->getName() != "packed_vec")) return {};
  const auto* scope = dyn_cast<NamespaceDecl>(record->getDeclContext());
  if (!scope || scope->getName() != "__msl") return {};
  const TemplateArgumentList& arguments = record->getTemplateArgs();
  return VectorShape{arguments[0].getAsType(),
                     static_cast<unsigned>(arguments[1].getAsIntegral().getZExtValue())};
}

bool is_vector_component(const Expr& expression) {
  const auto* element = dyn_cast<ArraySubscriptExpr>(&expression);
  const auto* array = element ? dyn_cast<MemberExpr>(element->getLHS()->IgnoreImpCasts()) : nullptr;
  return array && array->getMemberNameInfo().getAsString() == "__elements";
}

std::optional<ExprResult> build_swizzle(Sema& sema, Expr* base, bool is_arrow,
                                        const IdentifierInfo* name, SourceLocation where) {
  if (!base || !name || name->getLength() > 4) return {};
  auto from = as_swizzle(base);
  if (!from) from = as_whole_vector(base, is_arrow);
  if (!from) return {};

  const llvm::StringRef letters = name->getName();
  const llvm::StringRef alphabet = llvm::StringRef("xyzw").contains(letters[0]) ? "xyzw" : "rgba";
  std::uint64_t code = 0;
  unsigned chosen = 0;
  for (const auto [i, letter] : llvm::enumerate(letters)) {
    const std::size_t position = alphabet.find(letter);
    if (position >= from->length) return {};
    code |= std::uint64_t{from->component(position)} << 4 * i;
    chosen |= 1U << from->component(position);
  }

  Expr* index = literal(sema, code, where);
  if (letters.size() == 1) return index_member(sema, *from, "__elements", index, where);
  const bool repeats = std::cmp_less(std::popcount(chosen), letters.size());
  return index_member(sema, *from,
                      (repeats ? "__repeating_swizzle" : "__swizzle") + llvm::Twine(letters.size()),
                      index, where);
}

std::optional<ExprResult> build_vector_subscript(Sema& sema, Expr* base, Expr* index,
                                                 SourceLocation where) {
  if (const auto swizzle = as_swizzle(base)) {
    // (code >> 4 * index) & 3
    ExprResult component = index;
    for (const auto& [operation, left] :
         {std::pair{BO_Mul, std::uint64_t{4}}, {BO_Shr, swizzle->code}, {BO_And, 3}}) {
      component =
          sema.BuildBinOp(nullptr, where, operation, literal(sema, left, where), component.get());
      if (component.isInvalid()) return component;
    }
    return index_member(sema, *swizzle, "__elements", component.get(), where);
  }
  if (const auto whole = as_whole_vector(base, false)) {
    return index_member(sema, *whole, "__elements", index, where);
  }
  return {};
}

}  // namespace anymetal
