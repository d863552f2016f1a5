// Hooks for expressions: swizzles, conditionals, casts and shifts.
#include <clang/AST/ExprCXX.h>
#include <clang/Sema/Initialization.h>
#include <clang/Sema/Sema.h>

#include "frontend/clang_hooks.h"
#include "frontend/vector_access.h"

namespace anymetal {

using namespace clang;

namespace {

/// Clang refuses casts between half and bfloat, so they go through float.
Expr* bridge_16_bit_floats(Sema& sema, Expr* operand, QualType to) {
  const QualType from = operand->getType();
  if ((from->isFloat16Type() && to->isBFloat16Type()) ||
      (from->isBFloat16Type() && to->isFloat16Type())) {
    operand = sema.DefaultLvalueConversion(operand).get();
    operand = sema.ImpCastExprToType(operand, sema.Context.FloatTy, CK_FloatingCast).get();
    // The parentheses keep Clang from merging the two conversions.
    return sema.ActOnParenExpr(operand->getBeginLoc(), operand->getEndLoc(), operand).get();
  }
  return operand;
}

ExprResult copy_out_of_address_space(Sema& sema, Expr* operand) {
  const QualType type = operand->getType();
  if (!type.hasAddressSpace() || type->isArrayType()) return operand;
  if (!type->isRecordType()) return sema.DefaultLvalueConversion(operand);
  return sema.PerformCopyInitialization(
      InitializedEntity::InitializeTemporary(type.getUnqualifiedType()), {}, operand);
}

bool differ_only_in_packing(QualType a, QualType b) {
  const auto first = vector_shape(a);
  const auto second = vector_shape(b);
  return first && second && first->length == second->length &&
         ASTContext::hasSameType(first->element, second->element) &&
         !ASTContext::hasSameUnqualifiedType(a, b);
}

Expr* masked_if_constant(const ASTContext& context, Expr* count, unsigned width) {
  Expr::EvalResult known;
  if (count->isValueDependent() || !count->EvaluateAsInt(known, context)) return count;
  const llvm::APSInt& value = known.Val.getInt();
  if (value.ult(width)) return count;
  return IntegerLiteral::Create(context, llvm::APInt(value) & (width - 1), count->getType(),
                                count->getExprLoc());
}

}  // namespace

// clang-format off

// `c ? device_object : local_object` is refused, or goes through a lossy conversion operator, and
// `c ? packed : unpacked` is ambiguous.
HOOK("_ZN5clang4Sema27CXXCheckConditionalOperandsERNS_12ActionResultIPNS_4ExprELb1EEES5_S5_RNS_13ExprValueKindERNS_14ExprObjectKindENS_14SourceLocationE",
     QualType, CXXCheckConditionalOperands, Sema* sema, ExprResult& condition, ExprResult& left,
     ExprResult& right, ExprValueKind& value_kind, ExprObjectKind& object_kind, SourceLocation where) {
  if (!left.get()->isTypeDependent() && !right.get()->isTypeDependent() &&
      left.get()->getType().getAddressSpace() != right.get()->getType().getAddressSpace()) {
    left = copy_out_of_address_space(*sema, left.get());
    right = copy_out_of_address_space(*sema, right.get());
    if (left.isInvalid() || right.isInvalid()) return {};
  }
  const QualType left_type = left.get()->getType().getUnqualifiedType();
  if (differ_only_in_packing(left_type, right.get()->getType())) {
    right = sema->PerformCopyInitialization(InitializedEntity::InitializeTemporary(left_type), {}, right);
    if (right.isInvalid()) return {};
  }
  return real_CXXCheckConditionalOperands(sema, condition, left, right, value_kind, object_kind, where);
}

// `v.xyz`, as the parser meets it and as a template is instantiated.
HOOK("_ZN5clang4Sema21ActOnMemberAccessExprEPNS_5ScopeEPNS_4ExprENS_14SourceLocationENS_3tok9TokenKindERNS_12CXXScopeSpecES5_RNS_13UnqualifiedIdEPNS_4DeclE",
     ExprResult, ActOnMemberAccessExpr, Sema* sema, Scope* scope, Expr* base, SourceLocation where,
     tok::TokenKind access, CXXScopeSpec& qualifier, SourceLocation keyword, UnqualifiedId& member,
     Decl* implementation) {
  if (member.getKind() == UnqualifiedIdKind::IK_Identifier) {
    const auto swizzle = build_swizzle(*sema, base, access == tok::arrow, member.Identifier, member.StartLocation);
    if (swizzle) return *swizzle;
  }
  return real_ActOnMemberAccessExpr(sema, scope, base, where, access, qualifier, keyword, member, implementation);
}

HOOK("_ZN5clang4Sema24BuildMemberReferenceExprEPNS_4ExprENS_8QualTypeENS_14SourceLocationEbRNS_12CXXScopeSpecES4_PNS_9NamedDeclERKNS_19DeclarationNameInfoEPKNS_24TemplateArgumentListInfoEPKNS_5ScopeEPNS0_26ActOnMemberAccessExtraArgsE",
     ExprResult, BuildMemberReferenceExpr, Sema* sema, Expr* base, QualType type, SourceLocation where,
     bool is_arrow, CXXScopeSpec& qualifier, SourceLocation keyword, NamedDecl* first_qualifier,
     const DeclarationNameInfo& name, const TemplateArgumentListInfo* arguments, const Scope* scope,
     Sema::ActOnMemberAccessExtraArgs* extra) {
  const auto swizzle = build_swizzle(*sema, base, is_arrow, name.getName().getAsIdentifierInfo(), name.getLoc());
  if (swizzle) return *swizzle;
  return real_BuildMemberReferenceExpr(sema, base, type, where, is_arrow, qualifier, keyword,
                                       first_qualifier, name, arguments, scope, extra);
}

// `v[i]`
HOOK("_ZN5clang4Sema23ActOnArraySubscriptExprEPNS_5ScopeEPNS_4ExprENS_14SourceLocationEN4llvm15MutableArrayRefIS4_EES5_",
     ExprResult, ActOnArraySubscriptExpr, Sema* sema, Scope* scope, Expr* base, SourceLocation open,
     MultiExprArg indices, SourceLocation close) {
  if (base && indices.size() == 1) {
    if (const auto element = build_vector_subscript(*sema, base, indices[0], close)) return *element;
  }
  return real_ActOnArraySubscriptExpr(sema, scope, base, open, indices, close);
}

// The four ways to spell a cast between half and bfloat.
HOOK("_ZN5clang4Sema19BuildCStyleCastExprENS_14SourceLocationEPNS_14TypeSourceInfoES1_PNS_4ExprE",
     ExprResult, BuildCStyleCastExpr, Sema* sema, SourceLocation open, TypeSourceInfo* type,
     SourceLocation close, Expr* operand) {
  operand = bridge_16_bit_floats(*sema, operand, type->getType());
  return real_BuildCStyleCastExpr(sema, open, type, close, operand);
}

HOOK("_ZN5clang4Sema26BuildCXXFunctionalCastExprEPNS_14TypeSourceInfoENS_8QualTypeENS_14SourceLocationEPNS_4ExprES4_",
     ExprResult, BuildCXXFunctionalCastExpr, Sema* sema, TypeSourceInfo* written, QualType type,
     SourceLocation open, Expr* operand, SourceLocation close) {
  operand = bridge_16_bit_floats(*sema, operand, type);
  return real_BuildCXXFunctionalCastExpr(sema, written, type, open, operand, close);
}

HOOK("_ZN5clang4Sema17BuildCXXNamedCastENS_14SourceLocationENS_3tok9TokenKindEPNS_14TypeSourceInfoEPNS_4ExprENS_11SourceRangeES8_",
     ExprResult, BuildCXXNamedCast, Sema* sema, SourceLocation where, tok::TokenKind kind,
     TypeSourceInfo* type, Expr* operand, SourceRange angles, SourceRange parentheses) {
  operand = bridge_16_bit_floats(*sema, operand, type->getType());
  return real_BuildCXXNamedCast(sema, where, kind, type, operand, angles, parentheses);
}

HOOK("_ZN5clang4Sema17ActOnCXXNamedCastENS_14SourceLocationENS_3tok9TokenKindES1_RNS_10DeclaratorES1_S1_PNS_4ExprES1_",
     ExprResult, ActOnCXXNamedCast, Sema* sema, SourceLocation where, tok::TokenKind kind,
     SourceLocation open_angle, Declarator& type, SourceLocation close_angle, SourceLocation open,
     Expr* operand, SourceLocation close) {
  if (type.getNumTypeObjects() == 0 && type.getDeclSpec().getTypeSpecType() == TST_typename) {
    const QualType to = Sema::GetTypeFromParser(type.getDeclSpec().getRepAsType());
    if (!to.isNull()) operand = bridge_16_bit_floats(*sema, operand, to);
  }
  return real_ActOnCXXNamedCast(sema, where, kind, open_angle, type, close_angle, open, operand, close);
}

// Clang folds `1 << 33` itself, before `apply_metal_semantics` could mask the count.
HOOK("_ZN5clang14BinaryOperator6CreateERKNS_10ASTContextEPNS_4ExprES5_NS_18BinaryOperatorKindENS_8QualTypeENS_13ExprValueKindENS_14ExprObjectKindENS_14SourceLocationENS_17FPOptionsOverrideE",
     BinaryOperator*, CreateBinaryOperator, const ASTContext& context, Expr* left, Expr* right,
     BinaryOperatorKind operation, QualType type, ExprValueKind value_kind,
     ExprObjectKind object_kind, SourceLocation where, FPOptionsOverride options) {
  if (BinaryOperator::isShiftOp(operation) && type->isIntegerType()) {
    right = masked_if_constant(context, right, context.getIntWidth(type));
  }
  return real_CreateBinaryOperator(context, left, right, operation, type, value_kind, object_kind, where, options);
}

// `decltype(v.x)` is no reference.
HOOK("_ZN5clang4Sema23ActOnDecltypeExpressionEPNS_4ExprE",
     ExprResult, ActOnDecltypeExpression, Sema* sema, Expr* operand) {
  if (is_vector_component(*operand)) operand = sema->DefaultLvalueConversion(operand).get();
  return real_ActOnDecltypeExpression(sema, operand);
}

// clang-format on

}  // namespace anymetal
