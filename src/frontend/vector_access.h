// Gives our vector classes MSL's component syntax; see msl/include/anymetal/types/vector.h.
//
// Members could not: `v.xy.x = 5` and `v.xy[0] = 1` would change a temporary.
#pragma once

#include <clang/Sema/Ownership.h>

#include <optional>

namespace clang {
class Sema;
}

namespace anymetal {

/// The element type and length of a `vec` or `packed_vec`.
struct VectorShape {
  clang::QualType element;
  unsigned length;
};
std::optional<VectorShape> vector_shape(clang::QualType type);
/// `v.x` or `v[i]`, as the functions below build them.
bool is_vector_component(const clang::Expr& expression);

/// `base.name`, if `base` is a vector and `name` spells components of it.
std::optional<clang::ExprResult> build_swizzle(clang::Sema& sema, clang::Expr* base, bool is_arrow,
                                               const clang::IdentifierInfo* name,
                                               clang::SourceLocation where);

/// `base[index]`, if `base` is a vector or a swizzle.
std::optional<clang::ExprResult> build_vector_subscript(clang::Sema& sema, clang::Expr* base,
                                                        clang::Expr* index,
                                                        clang::SourceLocation where);

}  // namespace anymetal
