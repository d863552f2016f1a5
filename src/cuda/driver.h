// The part of the CUDA driver API that we use, found with dlopen so that one build serves machines
// with and without a GPU, and needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace anymetal::cuda {

using Result = int;
using Ordinal = int;
using ContextHandle = struct CUctx_st*;
using EventHandle = struct CUevent_st*;
using FunctionHandle = struct CUfunc_st*;
using LinkHandle = struct CUlinkState_st*;
using ModuleHandle = struct CUmod_st*;
using PoolHandle = struct CUmemPoolHandle_st*;
using StreamHandle = struct CUstream_st*;

inline constexpr Result success = 0;
inline constexpr Result not_ready = 600;

enum class DeviceAttribute : int {  // NOLINT(performance-enum-size): the driver's own
  multiprocessors = 16,
  major = 75,
  minor = 76,
  max_shared_memory = 97,
};

inline constexpr int function_max_dynamic_shared_bytes = 8;
inline constexpr int jit_error_log = 5;
inline constexpr int jit_error_log_size = 6;
inline constexpr int jit_input_ptx = 1;
inline constexpr int pool_release_threshold = 4;
inline constexpr unsigned host_portable_and_mapped = 3;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr int capture_relaxed = 2;

struct PoolProperties {
  int allocation_type = 1;  // pinned
  int handle_types = 0;
  int location_type = 1;  // a device
  Ordinal location = 0;
  std::uint64_t reserved[9]{};  // NOLINT(modernize-avoid-c-arrays)
};

// Each entry: our name, the driver's symbol, the parameters. A CUdeviceptr is passed as a pointer.
#define ANYMETAL_CUDA_FUNCTIONS(F)                                                                \
  F(init, cuInit, (unsigned))                                                                     \
  F(version, cuDriverGetVersion, (int*))                                                          \
  F(error_string, cuGetErrorString, (Result, const char**))                                       \
  F(device_count, cuDeviceGetCount, (int*))                                                       \
  F(device_attribute, cuDeviceGetAttribute, (int*, DeviceAttribute, Ordinal))                     \
  F(device_name, cuDeviceGetName, (char*, int, Ordinal))                                          \
  F(device_memory, cuDeviceTotalMem_v2, (std::size_t*, Ordinal))                                  \
  F(retain_primary_context, cuDevicePrimaryCtxRetain, (ContextHandle*, Ordinal))                  \
  F(current_context, cuCtxGetCurrent, (ContextHandle*))                                           \
  F(push_context, cuCtxPushCurrent_v2, (ContextHandle))                                           \
  F(pop_context, cuCtxPopCurrent_v2, (ContextHandle*))                                            \
  F(synchronize_context, cuCtxSynchronize, ())                                                    \
  F(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (int*))                             \
  F(create_link, cuLinkCreate_v2, (unsigned, int*, void**, LinkHandle*))                          \
  F(add_to_link, cuLinkAddData_v2,                                                                \
    (LinkHandle, int, const void*, std::size_t, const char*, unsigned, int*, void**))             \
  F(complete_link, cuLinkComplete, (LinkHandle, void**, std::size_t*))                            \
  F(destroy_link, cuLinkDestroy, (LinkHandle))                                                    \
  F(load_module, cuModuleLoadData, (ModuleHandle*, const void*))                                  \
  F(unload_module, cuModuleUnload, (ModuleHandle))                                                \
  F(find_function, cuModuleGetFunction, (FunctionHandle*, ModuleHandle, const char*))             \
  F(set_function_attribute, cuFuncSetAttribute, (FunctionHandle, int, int))                       \
  F(launch, cuLaunchKernel,                                                                       \
    (FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
     StreamHandle, void**, void**))                                                               \
  F(create_pool, cuMemPoolCreate, (PoolHandle*, const PoolProperties*))                           \
  F(set_pool_attribute, cuMemPoolSetAttribute, (PoolHandle, int, void*))                          \
  F(allocate_from_pool, cuMemAllocFromPoolAsync, (void**, std::size_t, PoolHandle, StreamHandle)) \
  F(free_to_pool, cuMemFreeAsync, (void*, StreamHandle))                                          \
  F(allocate_host, cuMemHostAlloc, (void**, std::size_t, unsigned))                               \
  F(free_host, cuMemFreeHost, (void*))                                                            \
  F(fill, cuMemsetD8Async, (void*, unsigned char, std::size_t, StreamHandle))                     \
  F(copy, cuMemcpyAsync, (void*, const void*, std::size_t, StreamHandle))                         \
  F(create_stream, cuStreamCreate, (StreamHandle*, unsigned))                                     \
  F(destroy_stream, cuStreamDestroy_v2, (StreamHandle))                                           \
  F(synchronize_stream, cuStreamSynchronize, (StreamHandle))                                      \
  F(stream_wait_event, cuStreamWaitEvent, (StreamHandle, EventHandle, unsigned))                  \
  F(create_event, cuEventCreate, (EventHandle*, unsigned))                                        \
  F(destroy_event, cuEventDestroy_v2, (EventHandle))                                              \
  F(record_event, cuEventRecord, (EventHandle, StreamHandle))                                     \
  F(query_event, cuEventQuery, (EventHandle))                                                     \
  F(synchronize_event, cuEventSynchronize, (EventHandle))                                         \
  F(elapsed_milliseconds, cuEventElapsedTime, (float*, EventHandle, EventHandle))

struct Driver {
#define ANYMETAL_DECLARE(name, symbol, parameters) Result(*name) parameters;  // NOLINT
  ANYMETAL_CUDA_FUNCTIONS(ANYMETAL_DECLARE)
#undef ANYMETAL_DECLARE
};

/// Loaded and initialised. Throws `DeviceError`, saying what is missing.
const Driver& driver();

/// Throws `DeviceError` unless the result is success. `action` follows "cannot".
void check(Result result, std::string_view action);

/// Makes a context current on this thread, and then restores the host program's.
class ContextScope {
 public:
  explicit ContextScope(ContextHandle context);
  ~ContextScope();

  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool pushed_ = false;
};

}  // namespace anymetal::cuda
