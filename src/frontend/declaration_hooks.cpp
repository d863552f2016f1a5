// Hooks for declarations: address spaces, storage classes and overloading.
#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Sema/Lookup.h>
#include <clang/Sema/Sema.h>

#include "frontend/builtins.h"
#include "frontend/clang_hooks.h"
#include "frontend/parsed_library.h"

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

/// A function constant or a builtin.
bool is_set_from_outside(const Declarator& declarator) {
  const auto marks_one = [](const ParsedAttr& attribute) {
    if (attribute.getKind() != ParsedAttr::AT_Annotate || !attribute.isArgExpr(0)) return false;
    const auto* name = dyn_cast<StringLiteral>(attribute.getArgAsExpr(0));
    return name && (name->getString() == "function_constant" || builtin_named(name->getString()));
  };
  return llvm::any_of(declarator.getAttributes(), marks_one) ||
         llvm::any_of(declarator.getDeclSpec().getAttributes(), marks_one);
}

void mark_if_builtin(VarDecl& variable) {
  const auto* annotation = variable.getAttr<AnnotateAttr>();
  if (!annotation || !builtin_named(annotation->getAnnotation())) return;
  variable.addAttr(SectionAttr::CreateImplicit(
      variable.getASTContext(), (builtin_section_prefix + annotation->getAnnotation()).str()));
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
  } else if (space != LangAS::Default && !declarator.isCtorOrDtor() &&
             declarator.getName().getKind() != UnqualifiedIdKind::IK_ConstructorTemplateId) {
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
  if (declarator.getContext() == DeclaratorContext::File && is_set_from_outside(declarator)) {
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
    if (variable->hasExternalStorage()) mark_if_builtin(*variable);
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

// An explicit specialisation needs the same checks as its template, or it would overload it.
HOOK("_ZN5clang4Sema13CheckOverloadEPNS_5ScopeEPNS_12FunctionDeclERKNS_12LookupResultERPNS_9NamedDeclEb",
     OverloadKind, CheckOverload, Sema* sema, Scope* scope, FunctionDecl* function,
     const LookupResult& earlier, NamedDecl*& match, bool is_using) {
  const auto* pattern = earlier.getAsSingle<FunctionDecl>();
  if (pattern && function->getTemplateSpecializationKind() == TSK_ExplicitSpecialization) {
    function->dropAttr<EnableIfAttr>();
    for (const auto* check : pattern->specific_attrs<EnableIfAttr>()) function->addAttr(check->clone(sema->Context));
  }
  return real_CheckOverload(sema, scope, function, earlier, match, is_using);
}

// In C++17, a struct with `S() = default` is still an aggregate.
HOOK("_ZN5clang13CXXRecordDecl11addedMemberEPNS_4DeclE",
     void, addedMember, CXXRecordDecl* record, Decl* member) {
  auto& language = const_cast<LangOptions&>(record->getLangOpts());
  const bool was_cpp20 = language.CPlusPlus20;
  language.CPlusPlus20 = was_cpp20 && !isa<CXXConstructorDecl>(member);
  real_addedMember(record, member);
  language.CPlusPlus20 = was_cpp20;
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

// clang-format on

}  // namespace anymetal
