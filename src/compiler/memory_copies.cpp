// Turns memcpy, memmove and memset into loads and stores, which can be guarded and widened.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

constexpr std::uint64_t max_piece_bytes = 4;
constexpr std::uint64_t max_unrolled_pieces = 64;

class CopyExpander {
 public:
  explicit CopyExpander(MemIntrinsic& copy) : copy_(copy), builder_(&copy) {
    const auto* length = dyn_cast<ConstantInt>(copy.getLength());
    Align piece = commonAlignment(copy.getDestAlign().valueOrOne(), max_piece_bytes);
    piece = commonAlignment(piece, length ? length->getZExtValue() : 1);
    if (const auto* transfer = dyn_cast<MemTransferInst>(&copy)) {
      piece = std::min(piece, transfer->getSourceAlign().valueOrOne());
    }
    piece_bytes_ = piece.value();
    piece_ = builder_.getIntNTy(8 * piece_bytes_);
  }

  void expand() {
    Value* count =
        builder_.CreateUDiv(builder_.CreateZExt(copy_.getLength(), builder_.getInt64Ty()),
                            builder_.getInt64(piece_bytes_));
    const auto* known = dyn_cast<ConstantInt>(count);
    if (known && known->getZExtValue() <= max_unrolled_pieces) {
      // All loads first: they can then merge, and the two sides may overlap.
      SmallVector<Value*> pieces;
      for (std::uint64_t i = 0; i < known->getZExtValue(); ++i) {
        pieces.push_back(read(builder_.getInt64(i)));
      }
      for (const auto [i, piece] : enumerate(pieces)) write(builder_.getInt64(i), piece);
    } else {
      expand_as_loop(count);
    }
    copy_.eraseFromParent();
  }

 private:
  void expand_as_loop(Value* count) {
    Instruction* nonempty =
        SplitBlockAndInsertIfThen(builder_.CreateIsNotNull(count), &copy_, false);
    auto [body, index] = SplitBlockAndInsertSimpleForLoop(count, nonempty->getIterator());
    builder_.SetInsertPoint(body);
    if (const auto* move = dyn_cast<MemMoveInst>(&copy_)) {
      Value* backwards = builder_.CreateSub(builder_.CreateSub(count, index), builder_.getInt64(1));
      index = builder_.CreateSelect(builder_.CreateICmpUGT(move->getDest(), move->getSource()),
                                    backwards, index);
    }
    write(index, read(index));
  }

  Align alignment_at(MaybeAlign start, Value* index) const {
    const auto* known = dyn_cast<ConstantInt>(index);
    return commonAlignment(start.valueOrOne(), piece_bytes_ * (known ? known->getZExtValue() : 1));
  }

  Value* read(Value* index) {
    if (const auto* fill = dyn_cast<MemSetInst>(&copy_)) {
      const APInt ones = APInt::getSplat(piece_->getBitWidth(), APInt(8, 1));
      return builder_.CreateMul(builder_.CreateZExt(fill->getValue(), piece_),
                                builder_.getInt(ones));
    }
    const auto& transfer = cast<MemTransferInst>(copy_);
    return builder_.CreateAlignedLoad(
        piece_, builder_.CreateGEP(piece_, transfer.getRawSource(), index),
        alignment_at(transfer.getSourceAlign(), index), copy_.isVolatile());
  }

  void write(Value* index, Value* piece) {
    builder_.CreateAlignedStore(piece, builder_.CreateGEP(piece_, copy_.getRawDest(), index),
                                alignment_at(copy_.getDestAlign(), index), copy_.isVolatile());
  }

  MemIntrinsic& copy_;
  IRBuilder<> builder_;
  std::uint64_t piece_bytes_;
  IntegerType* piece_;
};

}  // namespace

void expand_memory_copies(Function& function, function_ref<bool(const MemIntrinsic&)> is_wanted) {
  SmallVector<MemIntrinsic*> copies;
  for (Instruction& instruction : instructions(function)) {
    auto* copy = dyn_cast<MemIntrinsic>(&instruction);
    if (copy && (!is_wanted || is_wanted(*copy))) copies.push_back(copy);
  }
  for (MemIntrinsic* copy : copies) CopyExpander(*copy).expand();
}

}  // namespace anymetal
