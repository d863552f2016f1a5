#include "frontend/reflection.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Sema/Sema.h>
#include <llvm/ADT/StringSet.h>

#include <bit>

#include "frontend/builtins.h"
#include "frontend/diagnostics.h"
#include "frontend/vector_access.h"

namespace anymetal {
namespace {

using namespace clang;

constexpr std::uint64_t max_function_constant_index = 65535;

/// The last one, so that an explicit instantiation overrides its template.
const AnnotateAttr* find_annotation(const Decl& declaration, llvm::StringRef name) {
  const AnnotateAttr* found = nullptr;
  for (const auto* annotation : declaration.specific_attrs<AnnotateAttr>()) {
    if (annotation->getAnnotation() == name) found = annotation;
  }
  return found;
}

ElementType scalar_type(const ASTContext& context, QualType type) {
  if (type->isBooleanType()) return ElementType::boolean;
  if (type->isFloat16Type()) return ElementType::float16;
  if (type->isBFloat16Type()) return ElementType::bfloat16;
  if (type->isSpecificBuiltinType(BuiltinType::Float)) return ElementType::float32;
  if (!type->isIntegerType()) return ElementType::opaque;
  const int width_step = std::countr_zero(context.getTypeSize(type) / 8);
  return static_cast<ElementType>(static_cast<int>(ElementType::int8) + 2 * width_step +
                                  int{type->isUnsignedIntegerType()});
}

/// What an array, matrix or atomic holds; null for other types.
QualType contained_type(const ASTContext& context, QualType type) {
  if (const ArrayType* array = context.getAsArrayType(type)) return array->getElementType();
  const auto* record =
      dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  if (!record || !record->hasDefinition()) return {};
  const std::string name = record->getQualifiedNameAsString();
  if (name == "metal::atomic" || name == "metal::array") {
    return record->getTemplateArgs()[0].getAsType();
  }
  if (name == "__msl::matrix") {
    return record->bases_begin()->getType()->getAsCXXRecordDecl()->field_begin()->getType();
  }
  return {};
}

class Reflector {
 public:
  Reflector(Sema& sema, CodeGenerator& generator, ParsedLibrary& library)
      : sema_(sema), context_(sema.Context), generator_(generator), library_(library) {}

  void visit(Decl& declaration) {
    if (isa<NamespaceDecl, LinkageSpecDecl>(declaration)) {
      for (Decl* member : cast<DeclContext>(&declaration)->noload_decls()) visit(*member);
    } else if (!seen_.insert(&declaration).second || declaration.isInvalidDecl()) {
      return;
    } else if (const auto* variable = dyn_cast<VarDecl>(&declaration)) {
      if (find_annotation(*variable, "function_constant")) add_function_constant(*variable);
      check_program_scope_attributes(*variable);
    } else if (const auto* function = dyn_cast<FunctionDecl>(&declaration)) {
      // Calling a kernel template from another kernel does not make it an entry point.
      if (find_annotation(*function, "kernel") && function->doesThisDeclarationHaveABody() &&
          function->getTemplateSpecializationKind() != TSK_ImplicitInstantiation) {
        add_kernel(*function);
      }
    }
  }

 private:
  void fail(const Decl& where, const llvm::Twine& message) {
    report_error(context_.getDiagnostics(), where.getLocation(), message);
  }

  std::optional<std::uint64_t> integer_attribute(const Decl& declaration, llvm::StringRef name,
                                                 std::uint64_t highest) {
    const AnnotateAttr* annotation = find_annotation(declaration, name);
    if (!annotation) return {};
    Expr::EvalResult value;
    if (annotation->args_size() == 1 &&
        (*annotation->args_begin())->EvaluateAsInt(value, context_) &&
        !value.Val.getInt().isNegative() && value.Val.getInt().getZExtValue() <= highest) {
      return value.Val.getInt().getZExtValue();
    }
    fail(declaration, "[[" + name + "(n)]] needs a constant from 0 to " + llvm::Twine(highest));
    return {};
  }

  DataType describe(QualType type, clang::SourceLocation where) {
    DataType result;
    if (type->isFunctionType() || !sema_.isCompleteType(where, type)) return result;
    result.size = context_.getTypeSizeInChars(type).getQuantity();
    result.alignment = context_.getTypeAlignInChars(type).getQuantity();
    for (QualType inner = type; !inner.isNull(); inner = contained_type(context_, inner)) {
      type = inner;
    }
    if (const auto vector = vector_shape(type)) {
      result.components = vector->length;
      result.stride = context_.getTypeSize(type) / context_.getTypeSize(vector->element);
      type = vector->element;
    }
    result.element = scalar_type(context_, type);
    return result;
  }

  void check_program_scope_attributes(const VarDecl& variable) {
    for (const auto* annotation : variable.specific_attrs<AnnotateAttr>()) {
      if (const auto builtin = builtin_named(annotation->getAnnotation())) {
        check_builtin_type(variable, *builtin,
                           describe(variable.getType(), variable.getLocation()));
        if (variable.hasInit()) fail(variable, "a builtin cannot have an initializer");
      } else if (annotation->getAnnotation() == "buffer") {
        fail(variable, "[[buffer(n)]] is not supported at program scope; use a parameter");
      }
    }
  }

  void add_function_constant(const VarDecl& variable) {
    const auto index =
        integer_attribute(variable, "function_constant", max_function_constant_index);
    const DataType type = describe(variable.getType(), variable.getLocation());
    if (variable.hasInit()) fail(variable, "a function constant cannot have an initializer");
    if (type.element == ElementType::opaque || type.size != type.stride * size_of(type.element)) {
      fail(variable, "a function constant must be a scalar or a vector");
    }
    library_.constants.push_back({.name = in_metal_terms(variable.getNameAsString()),
                                  .symbol = generator_.GetMangledName(&variable).str(),
                                  .index = static_cast<std::uint32_t>(index.value_or(0)),
                                  .type = type});
  }

  std::string host_name(const FunctionDecl& function) {
    if (const AnnotateAttr* annotation = find_annotation(function, "host_name")) {
      const auto name = annotation->args_size() == 1
                            ? (*annotation->args_begin())->tryEvaluateString(context_)
                            : std::nullopt;
      if (name) return *name;
      fail(function, "[[host_name(...)]] needs a string");
    }
    std::string name;
    llvm::raw_string_ostream out(name);
    function.getNameForDiagnostic(out, context_.getPrintingPolicy(), /*Qualified=*/true);
    return in_metal_terms(name);
  }

  void add_kernel(const FunctionDecl& function) {
    KernelInfo kernel;
    kernel.name = host_name(function);
    kernel.symbol = generator_.GetMangledName(&function).str();
    kernel.max_threads = integer_attribute(function, "max_total_threads_per_threadgroup",
                                           max_threads_per_threadgroup)
                             .value_or(max_threads_per_threadgroup);
    if (!function.getReturnType()->isVoidType()) fail(function, "a kernel must return void");
    if (!kernel_names_.insert(kernel.name).second) {
      fail(function, "there is already a kernel named '" + kernel.name + "'");
    }

    for (const ParmVarDecl* declaration : function.parameters()) {
      const Parameter& parameter = kernel.parameters.emplace_back(describe(*declaration));
      kernel.observes_threadgroups |= parameter.kind == Parameter::Kind::threadgroup_memory;
      if (const auto builtin = builtin_named(parameter.builtin)) {
        kernel.observes_simdgroups |= reveals_simdgroups(*builtin);
        kernel.observes_threadgroups |= reveals_threadgroups(*builtin);
      }
    }
    assign_indices(function, kernel, Parameter::Kind::buffer, "buffer");
    assign_indices(function, kernel, Parameter::Kind::threadgroup_memory, "threadgroup");
    library_.kernels.push_back(std::move(kernel));
  }

  Parameter describe(const ParmVarDecl& declaration) {
    const QualType type = declaration.getType();
    Parameter parameter;
    parameter.name = in_metal_terms(declaration.getNameAsString());
    parameter.declared_type = in_metal_terms(type.getAsString(context_.getPrintingPolicy()));
    parameter.is_optional = find_annotation(declaration, "function_constant") != nullptr;

    for (const auto* annotation : declaration.specific_attrs<AnnotateAttr>()) {
      const llvm::StringRef name = annotation->getAnnotation();
      if (const auto builtin = builtin_named(name)) {
        parameter.kind = Parameter::Kind::builtin;
        parameter.builtin = name;
        parameter.type = describe(type, declaration.getLocation());
        check_builtin_type(declaration, *builtin, parameter.type);
        return parameter;
      }
      if (!type->isPointerOrReferenceType() && name != "function_constant") {
        fail(declaration, "[[" + name + "]] is not supported on a kernel's parameter");
        return parameter;
      }
    }

    const QualType target = type->getPointeeType();
    if (target.isNull() || !target.hasAddressSpace()) {
      fail(declaration,
           "a kernel's parameter must point or refer to device, constant or threadgroup memory, or "
           "have an attribute such as [[thread_position_in_grid]]");
      return parameter;
    }
    const bool is_threadgroup = target.getAddressSpace() == LangAS::opencl_local;
    if (find_annotation(declaration, is_threadgroup ? "buffer" : "threadgroup")) {
      fail(declaration, "the attribute does not match the parameter's address space");
    }
    parameter.kind = is_threadgroup ? Parameter::Kind::threadgroup_memory : Parameter::Kind::buffer;
    parameter.type = describe(target, declaration.getLocation());
    parameter.is_reference = type->isReferenceType();
    parameter.is_writable = !target.isConstQualified();
    return parameter;
  }

  void check_builtin_type(const VarDecl& declaration, Builtin builtin, const DataType& type) {
    const bool is_scalar = reveals_simdgroups(builtin);
    const bool is_plain =
        declaration.getType()->isIntegerType() || vector_shape(declaration.getType());
    if (!is_plain || type.components > (is_scalar ? 1U : 3U) ||
        (type.element != ElementType::uint32 && type.element != ElementType::uint16)) {
      fail(declaration, llvm::Twine("this attribute needs uint or ushort") +
                            (is_scalar ? "" : ", or a vector of two or three of them"));
    }
  }

  /// Explicit indices first; each other parameter then takes the lowest free one.
  void assign_indices(const FunctionDecl& function, KernelInfo& kernel, Parameter::Kind kind,
                      llvm::StringRef attribute) {
    std::uint32_t taken = 0;
    std::uint32_t always_taken = 0;
    for (const bool explicit_pass : {true, false}) {
      for (const auto [declaration, parameter] :
           llvm::zip(function.parameters(), kernel.parameters)) {
        if (parameter.kind != kind) continue;
        if (explicit_pass != (find_annotation(*declaration, attribute) != nullptr)) continue;
        parameter.index =
            explicit_pass ? integer_attribute(*declaration, attribute, max_bindings - 1).value_or(0)
                          : std::countr_one(taken);
        if (parameter.index >= max_bindings) {
          fail(*declaration,
               "a kernel has at most " + llvm::Twine(max_bindings) + " such parameters");
          return;
        }
        const std::uint32_t bit = 1U << parameter.index;
        if (!parameter.is_optional && (always_taken & bit) != 0) {
          fail(*declaration, attribute + " index " + llvm::Twine(parameter.index) + " is taken");
        }
        taken |= bit;
        if (!parameter.is_optional) always_taken |= bit;
      }
    }
  }

  Sema& sema_;
  ASTContext& context_;
  CodeGenerator& generator_;
  ParsedLibrary& library_;
  llvm::DenseSet<const Decl*> seen_;
  llvm::StringSet<> kernel_names_;
};

}  // namespace

void reflect(llvm::ArrayRef<Decl*> declarations, Sema& sema, CodeGenerator& generator,
             ParsedLibrary& library) {
  Reflector reflector(sema, generator, library);
  for (Decl* declaration : declarations) reflector.visit(*declaration);
}

}  // namespace anymetal
