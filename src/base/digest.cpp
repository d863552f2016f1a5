#include "base/digest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

namespace anymetal {

std::string digest(std::initializer_list<std::string_view> parts) {
  llvm::BLAKE3 hasher;
  for (const std::string_view part : parts) {
    hasher.update(std::to_string(part.size()) + ':');
    hasher.update(llvm::StringRef(part));
  }
  return llvm::toHex(hasher.final<20>(), /*LowerCase=*/true);
}

}  // namespace anymetal
