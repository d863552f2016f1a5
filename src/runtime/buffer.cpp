#include "anymetal/buffer.h"

#include "anymetal/error.h"
#include "backend/backend.h"

namespace anymetal {

Buffer::Buffer(Device device, std::size_t size, Storage storage)
    : device_(device),
      size_(size),
      storage_(storage),
      memory_(device.backend().allocate(size, storage)) {}

void* Buffer::host_address() const {
  if (storage_ != Storage::shared) throw Error("the host cannot see a buffer with private storage");
  return memory_.get();
}

}  // namespace anymetal
