// Built with -fno-access-control: only Clang's own factory may set `TargetInfo::TargetOpts`.
#include "frontend/target.h"

#include <clang/Basic/Builtins.h>
#include <clang/Basic/MacroBuilder.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/Basic/TargetOptions.h>

namespace anymetal {
namespace {

using namespace clang;

/// Address spaces stay in the types and in mangled names, but all become LLVM's space 0. The
/// passes tell memories apart by where a pointer came from, which also covers `this`.
class MetalTarget final : public TargetInfo {
 public:
  explicit MetalTarget(TargetOptions& options) : TargetInfo(llvm::Triple(options.Triple)) {
    static constexpr LangASMap one_flat_space{};
    TargetOpts = &options;
    AddrSpaceMap = &one_flat_space;
    PointerWidth = PointerAlign = LongWidth = LongAlign = 64;
    SizeType = UnsignedLong;
    PtrDiffType = IntPtrType = Int64Type = IntMaxType = SignedLong;
    MaxAtomicInlineWidth = MaxAtomicPromoteWidth = 64;
    HasFloat16 = HasFastHalfType = HasBFloat16 = HasFullBFloat16 = true;
    BFloat16Width = BFloat16Align = 16;
    BFloat16Format = &llvm::APFloat::BFloat();
    TLSSupported = false;
    resetDataLayout("e-i64:64-n32:64");
  }

  void getTargetDefines(const LangOptions& /*options*/, MacroBuilder& macros) const override {
    macros.defineMacro("__METAL__");
    macros.defineMacro("__METAL_VERSION__", "320");
    macros.defineMacro("__HAVE_BFLOAT__");
    macros.defineMacro("__ANYMETAL__");
    macros.undefineMacro("__cplusplus");
    macros.defineMacro("__cplusplus", "201703L");
  }

  // So that implicit copies and unqualified methods work on objects in any space.
  bool isAddressSpaceSupersetOf(LangAS outer, LangAS inner) const override {
    return outer == inner || outer == LangAS::Default;
  }

  bool hasInt128Type() const override { return false; }
  bool useFP16ConversionIntrinsics() const override { return false; }
  llvm::SmallVector<Builtin::InfosShard> getTargetBuiltins() const override { return {}; }
  BuiltinVaListKind getBuiltinVaListKind() const override { return VoidPtrBuiltinVaList; }
  std::string_view getClobbers() const override { return ""; }
  ArrayRef<const char*> getGCCRegNames() const override { return {}; }
  ArrayRef<GCCRegAlias> getGCCRegAliases() const override { return {}; }
  bool validateAsmConstraint(const char*& /*name*/, ConstraintInfo& /*info*/) const override {
    return false;
  }
};

}  // namespace

TargetInfo* make_metal_target(TargetOptions& options) { return new MetalTarget(options); }

}  // namespace anymetal
