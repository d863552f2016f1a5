// Builds the function that one thread runs: it works out the thread's builtins from its lane, its
// simdgroup and its threadgroup, leaves if the thread is only padding, and calls the kernel.
#include <llvm/IR/IRBuilder.h>

#include "compiler/intrinsics.h"
#include "compiler/passes.h"
#include "frontend/builtins.h"
#include "frontend/library_module.h"

namespace anymetal {
namespace {

using namespace llvm;
using Edges = Specialization::Edges;
using Axes = std::array<Value*, 3>;

constexpr unsigned quad_width = 4;

class ThreadGeometry {
 public:
  ThreadGeometry(Kernel& kernel, IRBuilderBase& builder)
      : builder_(builder), shape_(kernel.request.specialization) {
    lane_ = create(builder, Op::lane);
    CallInst* simdgroup = create(builder, Op::simdgroup);
    simdgroup->addRangeRetAttr({APInt(32, 0), APInt(32, shape_.simdgroups())});
    simdgroup_ = simdgroup;
    linear_ = with_lane(simdgroup_);

    Axes origin{};
    for (unsigned axis = 0; axis < 3; ++axis) {
      const auto read = [&](std::size_t field) {
        return kernel.read_launch(builder, builder.getInt32Ty(),
                                  field + axis * sizeof(std::uint32_t));
      };
      threads_[axis] = read(offsetof(LaunchHeader, threads));
      groups_[axis] = read(offsetof(LaunchHeader, groups));
      group_[axis] = create(builder, Op::group, constant(axis));
      requested_[axis] = actual_[axis] = constant(shape_.group_size[axis]);
      origin[axis] = builder.CreateMul(group_[axis], requested_[axis]);
      if (shape_.edges != Edges::whole && shape_.group_size[axis] > 1) {
        actual_[axis] = builder.CreateBinaryIntrinsic(
            Intrinsic::umin, requested_[axis], builder.CreateSub(threads_[axis], origin[axis]));
      }
    }
    local_ = shape_.edges == Edges::repacked ? repacked_position() : regular_position();
    for (unsigned axis = 0; axis < 3; ++axis) {
      position_[axis] = builder.CreateAdd(origin[axis], local_[axis]);
    }
  }

  Value* is_real_thread() {
    if (shape_.edges == Edges::repacked) return builder_.CreateICmpULT(linear_, product(actual_));
    Value* real = builder_.getTrue();
    if (shape_.threads() % simd_width != 0) {
      real = builder_.CreateICmpULT(linear_, product(requested_));
    }
    for (unsigned axis = 0; axis < 3; ++axis) {
      if (actual_[axis] == requested_[axis]) continue;
      real = builder_.CreateAnd(builder_.CreateICmpULT(position_[axis], threads_[axis]), real);
    }
    return real;
  }

  /// Scalars are in the first component.
  Axes value_of(Builtin builtin) {
    switch (builtin) {
      case Builtin::thread_position_in_grid:
        return position_;
      case Builtin::threads_per_grid:
      case Builtin::grid_size:
        return threads_;
      case Builtin::grid_origin:
        return {constant(0), constant(0), constant(0)};
      case Builtin::threadgroup_position_in_grid:
        return group_;
      case Builtin::threadgroups_per_grid:
        return groups_;
      case Builtin::thread_position_in_threadgroup:
        return local_;
      case Builtin::threads_per_threadgroup:
        return actual_;
      case Builtin::dispatch_threads_per_threadgroup:
        return requested_;
      case Builtin::thread_index_in_threadgroup:
        return {linear_};
      case Builtin::thread_index_in_simdgroup:
        return {lane_};
      case Builtin::simdgroup_index_in_threadgroup:
        return {simdgroup_};
      case Builtin::simdgroups_per_threadgroup:
        return {runs_of(simd_width, actual_)};
      case Builtin::dispatch_simdgroups_per_threadgroup:
        return {runs_of(simd_width, requested_)};
      case Builtin::threads_per_simdgroup:
      case Builtin::thread_execution_width:
        return {constant(simd_width)};
      case Builtin::thread_index_in_quadgroup:
        return {builder_.CreateURem(lane_, constant(quad_width))};
      case Builtin::quadgroup_index_in_threadgroup:
        return {builder_.CreateUDiv(linear_, constant(quad_width))};
      case Builtin::quadgroups_per_threadgroup:
        return {runs_of(quad_width, actual_)};
      case Builtin::dispatch_quadgroups_per_threadgroup:
        return {runs_of(quad_width, requested_)};
    }
    llvm_unreachable("every builtin has a case");
  }

 private:
  Value* constant(unsigned value) { return builder_.getInt32(value); }

  Value* with_lane(Value* simdgroup) {
    return builder_.CreateAdd(builder_.CreateMul(simdgroup, constant(simd_width)), lane_);
  }

  Value* product(const Axes& size) {
    return builder_.CreateMul(builder_.CreateMul(size[0], size[1]), size[2]);
  }

  Value* runs_of(unsigned width, const Axes& size) {
    return builder_.CreateUDiv(builder_.CreateAdd(product(size), constant(width - 1)),
                               constant(width));
  }

  /// Where rows are whole simdgroups, leaving the lane out shows that the result is uniform.
  Value* linear_over(unsigned divisor) {
    if (divisor == shape_.threads()) return constant(0);
    if (divisor % simd_width == 0) {
      return builder_.CreateUDiv(simdgroup_, constant(divisor / simd_width));
    }
    return builder_.CreateUDiv(linear_, constant(divisor));
  }

  Axes regular_position() {
    const auto [width, height, depth] = shape_.group_size;
    Value* x = linear_;
    if (width != shape_.threads()) {
      x = width % simd_width == 0
              ? with_lane(builder_.CreateURem(simdgroup_, constant(width / simd_width)))
              : builder_.CreateURem(linear_, constant(width));
    }
    Value* y = linear_over(width);
    if (depth > 1) y = builder_.CreateURem(y, constant(height));
    return {x, y, linear_over(width * height)};
  }

  Axes repacked_position() {
    Value* row = builder_.CreateUDiv(linear_, actual_[0]);
    return {builder_.CreateURem(linear_, actual_[0]), builder_.CreateURem(row, actual_[1]),
            builder_.CreateUDiv(row, actual_[1])};
  }

  IRBuilderBase& builder_;
  const Specialization& shape_;
  Value* lane_;
  Value* simdgroup_;
  Value* linear_;
  Axes threads_{}, groups_{}, group_{}, requested_{}, actual_{}, local_{}, position_{};
};

Align alignment_of(const Parameter& parameter, const Kernel& kernel) {
  // A list of values is aligned too, but may end in the middle of a vector.
  const bool is_whole =
      parameter.kind != Parameter::Kind::buffer ||
      (parameter.is_reference && kernel.layout.inline_bytes[parameter.index] != 0) ||
      (kernel.request.specialization.whole_vectors >> parameter.index & 1) != 0;
  return Align(is_whole ? vector_bytes : least_alignment(parameter));
}

void store_axes(IRBuilderBase& builder, const Axes& value, Type* element, unsigned components,
                Value* place) {
  for (unsigned axis = 0; axis < components; ++axis) {
    builder.CreateStore(builder.CreateTrunc(value[axis], element),
                        builder.CreateConstGEP1_32(element, place, axis));
  }
}

/// Clang passes a scalar as itself, and a vector by its address.
Value* as_argument(IRBuilderBase& builder, const Axes& value, const DataType& type) {
  Type* element = builder.getIntNTy(8 * size_of(type.element));
  if (type.components == 1) return builder.CreateTrunc(value[0], element);
  AllocaInst* vector = builder.CreateAlloca(ArrayType::get(element, type.stride));
  vector->setAlignment(Align(type.alignment));
  store_axes(builder, value, element, type.components, vector);
  return vector;
}

/// It becomes an ordinary variable, of which each thread gets its own copy.
void define_builtin_variable(IRBuilderBase& builder, const Axes& value, GlobalVariable& variable) {
  Type* element = variable.getValueType();
  variable.setInitializer(Constant::getNullValue(element));
  variable.setConstant(false);
  variable.setLinkage(GlobalValue::InternalLinkage);
  unsigned components = 1;
  for (; element->isAggregateType(); element = element->getContainedType(0)) {
    if (element->isArrayTy()) components = element->getArrayNumElements();
  }
  store_axes(builder, value, element, components, &variable);
}

}  // namespace

void build_entry(Kernel& kernel) {
  LLVMContext& context = kernel.context();
  const KernelInfo& info = kernel.request.kernel;
  IRBuilder<> builder(context);

  const SmallVector<Type*> pointers(1 + info.parameters.size(), builder.getPtrTy());
  Function* entry = kernel.entry =
      Function::Create(FunctionType::get(builder.getVoidTy(), pointers, false),
                       GlobalValue::ExternalLinkage, "anymetal.entry", kernel.module());
  entry->setConvergent();
  entry->addFnAttr(Attribute::NullPointerIsValid);
  entry->setDoesNotThrow();
  entry->getArg(0)->setName("launch");
  entry->addDereferenceableParamAttr(0, kernel.layout.size);
  entry->addParamAttr(0, Attribute::getWithAlignment(context, Align(vector_bytes)));

  builder.SetInsertPoint(BasicBlock::Create(context, "", entry));
  ThreadGeometry geometry(kernel, builder);
  SmallVector<Value*> arguments;
  for (const auto [position, parameter] : enumerate(info.parameters)) {
    Argument* pointer = entry->getArg(1 + position);
    pointer->setName(parameter.name);
    if (const auto builtin = builtin_named(parameter.builtin)) {
      arguments.push_back(as_argument(builder, geometry.value_of(*builtin), parameter.type));
      continue;
    }
    // Each launch sees to both.
    entry->addParamAttr(1 + position,
                        Attribute::getWithAlignment(context, alignment_of(parameter, kernel)));
    if (parameter.is_reference && !parameter.is_optional && parameter.type.size > 0) {
      entry->addDereferenceableParamAttr(1 + position, parameter.type.size);
    }
    arguments.push_back(pointer);
  }

  for (GlobalVariable& variable : kernel.module().globals()) {
    if (const auto builtin = builtin_held_by(variable)) {
      define_builtin_variable(builder, geometry.value_of(*builtin), variable);
    }
  }

  auto* body = BasicBlock::Create(context, "", entry);
  auto* done = BasicBlock::Create(context, "", entry);
  builder.CreateCondBr(geometry.is_real_thread(), body, done);
  builder.SetInsertPoint(body);
  for (Function* initializer : kernel.initializers()) builder.CreateCall(initializer);
  Function* function = kernel.module().getFunction(info.symbol);
  builder.CreateCall(function, arguments);
  builder.CreateBr(done);
  builder.SetInsertPoint(done);
  builder.CreateRetVoid();
}

}  // namespace anymetal
