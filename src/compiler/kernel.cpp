#include "compiler/kernel.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Target/TargetMachine.h>

#include "anymetal/error.h"

namespace anymetal {
namespace {

using namespace llvm;
using Globals = SetVector<Constant*>;

void check(llvm::Error error) {
  if (error) throw CompileError("cannot read a library's IR: " + toString(std::move(error)));
}

/// Adds `root` and every constant that it refers to, loading function bodies on the way.
void collect(Constant& root, Globals& found) {
  const auto add_operands = [&](User& user) {
    for (Value* operand : user.operands()) {
      if (isa<Constant>(operand) && !isa<ConstantData>(operand)) {
        found.insert(cast<Constant>(operand));
      }
    }
  };
  std::size_t next = found.size();
  for (found.insert(&root); next < found.size(); ++next) {
    add_operands(*found[next]);
    if (auto* function = dyn_cast<Function>(found[next])) {
      check(function->materialize());
      for (Instruction& instruction : instructions(*function)) add_operands(instruction);
    }
  }
}

/// The functions that compute program-scope variables.
class Initializers {
 public:
  explicit Initializers(Module& module) {
    // Clang emits them as they are first needed, but calls those outside templates in source order.
    for (Function& function : module) {
      if (!function.getName().starts_with("_GLOBAL__sub_I")) continue;
      check(function.materialize());
      for (Instruction& instruction : instructions(function)) {
        if (auto* call = dyn_cast<CallInst>(&instruction)) add(*call->getCalledFunction());
      }
    }
    for (Function& function : module) {
      if (function.getName().starts_with("__cxx_global_var_init")) add(function);
    }
  }

  /// Adds those that touch a variable in `needed`, and returns them in the order to run them in.
  std::vector<Function*> collect_into(Globals& needed) {
    const auto is_needed_variable = [&](Constant* global) {
      const auto* variable = dyn_cast<GlobalVariable>(global);
      return variable && variable->hasInitializer() && !variable->isConstant() &&
             needed.contains(global);
    };
    for (std::size_t before = 0; before != needed.size();) {
      before = needed.size();
      for (const auto& [function, touched] : touched_) {
        if (any_of(touched, is_needed_variable)) needed.insert_range(touched);
      }
    }
    for (const auto& [function, touched] : touched_) {
      if (needed.contains(function)) schedule(function);
    }
    return order_;
  }

 private:
  void add(Function& function) {
    if (touched_.contains(&function)) return;
    collect(function, touched_[&function]);
    // A template's variable has a guard, which is named after it.
    for (Constant* global : touched_[&function]) {
      StringRef name = global->getName();
      if (name.consume_front("_ZGV")) of_templates_[("_Z" + name).str()] = &function;
    }
  }

  void schedule(Function* function) {
    if (!scheduled_.insert(function).second) return;
    for (const Constant* global : touched_[function]) {
      if (Function* earlier = of_templates_.lookup(global->getName())) schedule(earlier);
    }
    order_.push_back(function);
  }

  MapVector<Function*, Globals> touched_;
  StringMap<Function*> of_templates_;
  SmallPtrSet<Function*, 8> scheduled_;
  std::vector<Function*> order_;
};

void keep_only(Module& module, const Globals& needed) {
  for (Function& function : module) {
    if (!needed.contains(&function)) function.deleteBody();
  }
  check(module.materializeAll());

  SmallVector<GlobalValue*> unneeded;
  for (GlobalValue& global : module.global_values()) {
    if (!needed.contains(&global)) unneeded.push_back(&global);
  }
  for (GlobalValue* global : unneeded) {
    global->replaceAllUsesWith(PoisonValue::get(global->getType()));
    global->eraseFromParent();
  }
  for (GlobalObject& global : module.global_objects()) {
    global.setComdat(nullptr);
    if (!global.isDeclaration()) global.setLinkage(GlobalValue::InternalLinkage);
  }
}

}  // namespace

Kernel::Kernel(const KernelRequest& request, DeviceTraits traits, const TargetMachine& machine)
    : request(request), traits(traits), layout(request.kernel, request.specialization) {
  auto loaded = getLazyBitcodeModule(MemoryBufferRef(request.library.bitcode, "kernel"), context_);
  check(loaded.takeError());
  module_ = std::move(*loaded);

  Function* function = module_->getFunction(request.kernel.symbol);
  if (!function) fail("it has no code");
  Globals needed;
  collect(*function, needed);
  initializers_ = Initializers(*module_).collect_into(needed);
  keep_only(*module_, needed);
  module_->setTargetTriple(machine.getTargetTriple());
  module_->setDataLayout(machine.createDataLayout());
}

LoadInst* Kernel::read_launch(IRBuilderBase& builder, Type* type, std::size_t offset) const {
  Value* address =
      builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), entry->getArg(0), offset);
  LoadInst* load = builder.CreateLoad(type, address);
  load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(builder.getContext(), {}));
  return load;
}

Value* Kernel::read_launch_pointer(IRBuilderBase& builder, std::size_t offset,
                                   Align alignment) const {
  LoadInst* pointer = read_launch(builder, builder.getPtrTy(traits.buffer_address_space), offset);
  pointer->setMetadata(LLVMContext::MD_align,
                       MDNode::get(builder.getContext(),
                                   ConstantAsMetadata::get(builder.getInt64(alignment.value()))));
  return builder.CreateAddrSpaceCast(pointer, builder.getPtrTy());
}

void Kernel::fail(const Twine& reason) const {
  throw CompileError(("cannot compile kernel '" + request.kernel.name + "': " + reason).str());
}

std::string source_name(const GlobalValue& global) {
  // Clang keeps a local array's first value in "__const.function.array".
  if (StringRef name = global.getName(); name.consume_front("__const.")) {
    return name.split('.').second.split('.').first.str();
  }
  const std::string full = demangle(global.getName());
  if (isa<Function>(global)) return full.substr(0, full.find('('));
  const std::size_t scope = full.rfind("::");
  return scope == std::string::npos ? full : full.substr(scope + 2);
}

}  // namespace anymetal
