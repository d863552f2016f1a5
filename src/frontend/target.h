#pragma once

namespace clang {
class TargetInfo;
class TargetOptions;
}  // namespace clang

namespace anymetal {

/// The machine that MSL describes. The caller owns the result.
clang::TargetInfo* make_metal_target(clang::TargetOptions& options);

}  // namespace anymetal
