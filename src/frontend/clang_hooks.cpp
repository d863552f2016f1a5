// Every place where we reach into Clang to make C++ behave as MSL.
//
// The linker's --wrap sends calls between Clang's object files through the functions below; the
// build takes the symbols from this file. Each hook must be harmless when applied twice, as some
// linkers also redirect calls within an object file. tests/python/test_front_end.py covers each.
#include "frontend/clang_hooks.h"

#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Sema/Initialization.h>
#include <clang/Sema/Sema.h>

#include "frontend/parsed_library.h"
#include "frontend/vector_access.h"

// NOLINTBEGIN(bugprone-macro-parentheses,misc-use-internal-linkage)
#define HOOK(symbol, Result, name, ...)                  \
  Result real_##name(__VA_ARGS__) asm("__real_" symbol); \
  Result hook_##name(__VA_ARGS__) asm("__wrap_" symbol); \
  Result hook_##name(__VA_ARGS__)

namespace anymetal {

using namespace clang;

namespace {

constexpr llvm::StringLiteral thread_mark = "thread";

LangAS spelled_space(const ParsedAttributesView& attributes) {
  for (const ParsedAttr& attribute : attributes) {
    if (attribute.asOpenCLLangAS() != LangAS::Default) return attribute.asOpenCLLangAS();
  }
  return LangAS::Default;
}

bool is_function_constant(const Declarator& declarator) {
  const auto marks_one = [](const ParsedAttr& attribute) {
    if (attribute.getKind() != ParsedAttr::AT_Annotate || !attribute.isArgExpr(0)) return false;
    const auto* name = dyn_cast<StringLiteral>(attribute.getArgAsExpr(0));
    return name && name->getString() == "function_constant";
  };
  return llvm::any_of(declarator.getAttributes(), marks_one) ||
         llvm::any_of(declarator.getDeclSpec().getAttributes(), marks_one);
}

/// Clang lets `f() device` be called on a local object, and even prefers it, unless the two also
/// differ in const, volatile or restrict. So such methods get `restrict`.
void adapt_method_qualifiers(Declarator& declarator) {
  if (!declarator.isFunctionDeclarator()) return;
  DeclSpec* qualifiers = declarator.getFunctionTypeInfo().MethodQualifiers;
  if (!qualifiers) return;
  ParsedAttributes& attributes = qualifiers->getAttributes();
  const LangAS space = spelled_space(attributes);
  if (space == LangAS::opencl_private) {
    attributes.clearListOnly();
  } else if (space != LangAS::Default && !declarator.isCtorOrDtor()) {
    const SourceLocation where = attributes.begin()->getLoc();
    qualifiers->SetTypeQual(DeclSpec::TQ_restrict, where);
    if (space == LangAS::opencl_constant) qualifiers->SetTypeQual(DeclSpec::TQ_const, where);
  }
}

/// Clang takes `constant int shape[3]` for a parameter that itself lives in an address space.
void adapt_array_parameter(Declarator& declarator) {
  if (!declarator.isPrototypeContext() || declarator.getNumTypeObjects() == 0) return;
  DeclaratorChunk& outermost = declarator.getTypeObject(0);
  if (outermost.Kind == DeclaratorChunk::Array &&
      spelled_space(declarator.getDeclSpec().getAttributes()) != LangAS::Default) {
    outermost = DeclaratorChunk::getPointer(0, outermost.Loc, {}, {}, {}, {}, {});
  }
}

void set_storage_class(Sema& sema, Declarator& declarator, DeclSpec::SCS storage) {
  DeclSpec& specifiers = declarator.getMutableDeclSpec();
  const char* previous = nullptr;
  unsigned diagnostic = 0;
  specifiers.ClearStorageClassSpecs();
  specifiers.SetStorageClassSpec(sema, storage, {}, previous, diagnostic, sema.getPrintingPolicy());
}

/// C++ has no automatic variables in an address space, and no constants without a value.
void adapt_storage_class(Sema& sema, Declarator& declarator, QualType type) {
  DeclSpec& specifiers = declarator.getMutableDeclSpec();
  if (declarator.getContext() == DeclaratorContext::File && is_function_constant(declarator)) {
    set_storage_class(sema, declarator, DeclSpec::SCS_extern);
    specifiers.ClearConstexprSpec();
  } else if (declarator.getContext() == DeclaratorContext::Block &&
             specifiers.getStorageClassSpecLoc().isInvalid()) {
    // Declarators share their specifiers, as in `threadgroup float tile[4], *row;`.
    specifiers.ClearStorageClassSpecs();
    const LangAS space = type.getAddressSpace();
    if (space == LangAS::opencl_local || space == LangAS::opencl_constant) {
      set_storage_class(sema, declarator, DeclSpec::SCS_static);
    }
  }
}

/// An `enable_if(true)` makes overload resolution ask `accepts` about a candidate, and breaks ties
/// in the candidate's favour.
void add_overload_check(FunctionDecl& function, llvm::StringRef reason) {
  ASTContext& context = function.getASTContext();
  Expr* always = CXXBoolLiteralExpr::Create(context, true, context.BoolTy, function.getLocation());
  function.addAttr(EnableIfAttr::CreateImplicit(context, always, reason));
}

bool takes_bfloat(const ParmVarDecl* parameter) { return parameter->getType()->isBFloat16Type(); }

void add_overload_checks(FunctionDecl& function) {
  if (function.hasAttr<EnableIfAttr>()) return;
  if (llvm::any_of(function.parameters(), [](auto* p) { return is_spelled_thread(*p); })) {
    add_overload_check(function, "a 'thread' parameter cannot take another address space");
  } else if (llvm::any_of(function.parameters(), takes_bfloat)) {
    add_overload_check(function, "float does not convert to bfloat implicitly");
  }
  const auto* method = dyn_cast<CXXMethodDecl>(&function);
  if (method && !isa<CXXConstructorDecl>(method) &&
      method->getMethodQualifiers().hasAddressSpace()) {
    add_overload_check(function, "its arguments are in other address spaces");
  }
}

/// The two conversions of arguments that C++ allows here and MSL does not.
bool accepts(const FunctionDecl& function, ArrayRef<const Expr*> arguments) {
  bool sees_bfloat = false;
  for (const auto [parameter, converted] : llvm::zip(function.parameters(), arguments)) {
    const QualType wanted = parameter->getType();
    const Expr* argument = converted->IgnoreParenImpCasts();
    const QualType given = argument->getType();
    if (is_spelled_thread(*parameter)) {
      const bool bound_directly =
          !isa<MaterializeTemporaryExpr>(converted->IgnoreImpCasts()) && converted->isLValue();
      const QualType target =
          wanted->isPointerType() && given->isPointerType() ? given->getPointeeType() : given;
      if ((wanted->isPointerType() || bound_directly) && target.hasAddressSpace()) return false;
    }
    if (takes_bfloat(parameter) && given->isSpecificBuiltinType(BuiltinType::Float)) return false;
    sees_bfloat |= given->isBFloat16Type() || given->isRecordType();
  }
  // `sqrt(2)` is ambiguous in MSL; a bfloat overload must not win it by the tie-break.
  const auto* scope = dyn_cast<NamespaceDecl>(function.getDeclContext());
  const bool overloads_library =
      scope && llvm::StringRef(scope->getQualifiedNameAsString()).starts_with("metal");
  return sees_bfloat || !overloads_library || llvm::none_of(function.parameters(), takes_bfloat);
}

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

}  // namespace

bool is_spelled_thread(const Decl& declaration) {
  const auto* mark = declaration.getAttr<SwiftAttrAttr>();
  return mark && mark->getAttribute() == thread_mark;
}

// clang-format off

// `thread` is the default address space, and `constant` implies const.
HOOK("_ZNK5clang10ASTContext20getAddrSpaceQualTypeENS_8QualTypeENS_6LangASE",
     QualType, getAddrSpaceQualType, const ASTContext* context, QualType type, LangAS space) {
  if (space == LangAS::opencl_private) return type;
  if (space == LangAS::opencl_constant && !type->isFunctionType()) type.addConst();
  return real_getAddrSpaceQualType(context, type, space);
}

HOOK("_ZN5clang4Sema20GetTypeForDeclaratorERNS_10DeclaratorE",
     TypeSourceInfo*, GetTypeForDeclarator, Sema* sema, Declarator& declarator) {
  adapt_method_qualifiers(declarator);
  adapt_array_parameter(declarator);
  TypeSourceInfo* type = real_GetTypeForDeclarator(sema, declarator);
  adapt_storage_class(*sema, declarator, type->getType());
  return type;
}

// Marks what later steps cannot tell from the type, or from the IR.
HOOK("_ZN5clang4Sema21ProcessDeclAttributesEPNS_5ScopeEPNS_4DeclERKNS_10DeclaratorE",
     void, ProcessDeclAttributes, Sema* sema, Scope* scope, Decl* declaration,
     const Declarator& declarator) {
  real_ProcessDeclAttributes(sema, scope, declaration, declarator);
  ASTContext& context = sema->Context;
  if (auto* variable = dyn_cast<VarDecl>(declaration)) {
    const QualType type = variable->getType();
    if (type.getAddressSpace() == LangAS::opencl_local) {
      variable->addAttr(SectionAttr::CreateImplicit(context, threadgroup_section));
    } else if (type->isPointerOrReferenceType() &&
               spelled_space(declarator.getDeclSpec().getAttributes()) == LangAS::opencl_private) {
      variable->addAttr(SwiftAttrAttr::CreateImplicit(context, thread_mark));
    }
  } else if (auto* function = dyn_cast<FunctionDecl>(declaration)) {
    if (!sema->SourceMgr.isInSystemHeader(function->getLocation())) add_overload_checks(*function);
  }
}

// Evaluates the `enable_if` of `add_overload_check`: our only way into overload resolution.
HOOK("_ZNK5clang4Expr24EvaluateWithSubstitutionERNS_7APValueERNS_10ASTContextEPKNS_12FunctionDeclEN4llvm8ArrayRefIPKS0_EESB_",
     bool, EvaluateWithSubstitution, const Expr* condition, APValue& value, ASTContext& context,
     const FunctionDecl* callee, ArrayRef<const Expr*> arguments, const Expr* object) {
  if (!isa<CXXBoolLiteralExpr>(condition)) {
    return real_EvaluateWithSubstitution(condition, value, context, callee, arguments, object);
  }
  value = APValue(llvm::APSInt::get(cast<CXXBoolLiteralExpr>(condition)->getValue()));
  return accepts(*callee, arguments);
}

// Threadgroup memory starts undefined, so no constructor runs. A `constant` static member may
// have its value on another of its declarations.
HOOK("_ZN5clang4Sema22ActOnUninitializedDeclEPNS_4DeclE",
     void, ActOnUninitializedDecl, Sema* sema, Decl* declaration) {
  auto* variable = dyn_cast_or_null<VarDecl>(declaration);
  const LangAS space = variable ? variable->getType().getAddressSpace() : LangAS::Default;
  if (space == LangAS::opencl_local && !variable->getType()->isUndeducedType()) {
    if (sema->RequireCompleteType(variable->getLocation(), variable->getType(),
                                  diag::err_typecheck_decl_incomplete_type)) {
      variable->setInvalidDecl();
    }
  } else if (space != LangAS::opencl_constant || !variable->isStaticDataMember()) {
    real_ActOnUninitializedDecl(sema, declaration);
  }
}

// OpenCL's rule against initialising threadgroup variables is not Metal's.
HOOK("_ZN5clang4Sema20AddInitializerToDeclEPNS_4DeclEPNS_4ExprEb",
     void, AddInitializerToDecl, Sema* sema, Decl* declaration, Expr* value, bool is_direct) {
  auto* variable = dyn_cast_or_null<VarDecl>(declaration);
  const bool is_threadgroup = variable && variable->getType().getAddressSpace() == LangAS::opencl_local;
  if (is_threadgroup) variable->setType(sema->Context.removeAddrSpaceQualType(variable->getType()));
  real_AddInitializerToDecl(sema, declaration, value, is_direct);
  if (is_threadgroup) variable->setType(sema->Context.getAddrSpaceQualType(variable->getType(), LangAS::opencl_local));
}

// `c ? device_object : local_object` is refused, or goes through a lossy conversion operator.
HOOK("_ZN5clang4Sema27CXXCheckConditionalOperandsERNS_12ActionResultIPNS_4ExprELb1EEES5_S5_RNS_13ExprValueKindERNS_14ExprObjectKindENS_14SourceLocationE",
     QualType, CXXCheckConditionalOperands, Sema* sema, ExprResult& condition, ExprResult& left,
     ExprResult& right, ExprValueKind& value_kind, ExprObjectKind& object_kind, SourceLocation where) {
  if (!left.get()->isTypeDependent() && !right.get()->isTypeDependent() &&
      left.get()->getType().getAddressSpace() != right.get()->getType().getAddressSpace()) {
    left = copy_out_of_address_space(*sema, left.get());
    right = copy_out_of_address_space(*sema, right.get());
    if (left.isInvalid() || right.isInvalid()) return {};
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

// clang-format on

}  // namespace anymetal
// NOLINTEND(bugprone-macro-parentheses,misc-use-internal-linkage)
