#include "frontend/language_rules.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Basic/SourceManager.h>

#include "frontend/clang_hooks.h"
#include "frontend/diagnostics.h"
#include "frontend/vector_access.h"

namespace anymetal {
namespace {

using namespace clang;

llvm::StringRef space_name(QualType type) {
  switch (type.getAddressSpace()) {
    case LangAS::opencl_global:
      return "device";
    case LangAS::opencl_local:
      return "threadgroup";
    case LangAS::opencl_constant:
      return "constant";
    default:
      return "thread";
  }
}

class RuleChecker final : public DynamicRecursiveASTVisitor {
 public:
  explicit RuleChecker(ASTContext& context) : context_(context) {}

  // An object in any space may be `this`, or an argument of our generic library functions.
  bool VisitMemberExpr(MemberExpr* member) override {
    excused_.insert(member->getBase());
    return true;
  }
  bool VisitCallExpr(CallExpr* call) override {
    excuse_arguments(call->getDirectCallee(), call->arguments());
    return true;
  }
  bool VisitCXXConstructExpr(CXXConstructExpr* call) override {
    excuse_arguments(call->getConstructor(), call->arguments());
    const auto vector = vector_shape(call->getType());
    if (!vector || call->getNumArgs() < 2 || call->isListInitialization()) return true;
    unsigned given = 0;
    for (const Expr* piece : call->arguments()) {
      const auto shape = vector_shape(piece->getType());
      given += shape ? shape->length : 1;
    }
    if (given < vector->length) {
      report(*call,
             "this vector needs " + Twine(vector->length) + " components, but got " + Twine(given));
    }
    return true;
  }

  bool VisitCastExpr(CastExpr* cast) override {
    if (cast->isTypeDependent() || cast->getSubExpr()->isTypeDependent()) return true;
    const QualType from = cast->getSubExpr()->getType();
    const QualType to = cast->getType();
    const bool is_explicit = isa<ExplicitCastExpr>(cast);
    if (excused_.erase(cast) && !is_explicit) {
      excused_.insert(cast->getSubExpr());
    } else if (from->isPointerType() && to->isPointerType()) {
      check_same_space(*cast, from->getPointeeType(), to->getPointeeType());
    } else if (is_explicit && cast->isGLValue()) {
      check_same_space(*cast, cast->getSubExprAsWritten()->getType(), to);
    } else if (from->isBFloat16Type() && to->isFloat16Type()) {
      report(*cast, "bfloat does not convert to half implicitly; cast one operand");
    }
    return true;
  }

  bool VisitVarDecl(VarDecl* variable) override {
    const Expr* value = variable->getInit();
    if (value && variable->getType()->isReferenceType() && is_spelled_thread(*variable)) {
      const Expr* object = value->IgnoreParenImpCasts();
      if (object->isLValue()) check_same_space(*object, object->getType(), context_.VoidTy);
    }
    return true;
  }

  bool VisitAsmStmt(AsmStmt* statement) override {
    report(*statement, "inline assembly is not supported");
    return true;
  }
  bool VisitFileScopeAsmDecl(FileScopeAsmDecl* declaration) override {
    report_error(context_.getDiagnostics(), declaration->getLocation(),
                 "assembly is not supported");
    return true;
  }

 private:
  void excuse_arguments(const FunctionDecl* callee, CallExpr::arg_range arguments) {
    if (callee && (callee->getBuiltinID() != 0 ||
                   context_.getSourceManager().isInSystemHeader(callee->getLocation()))) {
      excused_.insert(arguments.begin(), arguments.end());
    }
  }

  void check_same_space(const Expr& where, QualType from, QualType to) {
    if (from.getAddressSpace() == to.getAddressSpace()) return;
    report(where, "a pointer or reference cannot cross from the " + space_name(from) +
                      " address space to " + space_name(to));
  }

  void report(const Stmt& where, const llvm::Twine& message) {
    report_error(context_.getDiagnostics(), where.getBeginLoc(), message);
  }

  ASTContext& context_;
  llvm::DenseSet<const Stmt*> excused_;
};

}  // namespace

void check_language_rules(Decl& declaration) {
  RuleChecker(declaration.getASTContext()).TraverseDecl(&declaration);
}

}  // namespace anymetal
