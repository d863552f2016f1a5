// The calls that the compiler gives meaning to; src/compiler/intrinsics.h is the other side.
#pragma once

extern "C" {
// Folded to constants when a kernel is specialised.
bool __am_on_gpu();
bool __am_fast_math();
bool __am_constant_defined(const void* function_constant);

unsigned __am_lane();

// Collectives. Pass `true` for `active`: the compiler puts the lane's mask there.
void __am_threadgroup_barrier(bool active);
void __am_simdgroup_barrier(bool active);
unsigned __am_ballot(bool vote, bool active);
unsigned __am_shuffle(unsigned value, unsigned lane, bool active);
int __am_reduce_int(int value, int combiner, bool active);
float __am_reduce_float(float value, int combiner, bool active);
int __am_scan_int(int value, int combiner, bool inclusive, bool active);
float __am_scan_float(float value, int combiner, bool inclusive, bool active);

// Hardware approximations; only under `if (__am_on_gpu())`.
float __am_approx_exp2(float);
float __am_approx_log2(float);
float __am_approx_sin(float);
float __am_approx_cos(float);
float __am_approx_reciprocal(float);
float __am_approx_sqrt(float);
float __am_approx_rsqrt(float);
}

namespace __msl {
enum combiner { add, multiply, min, max, unsigned_min, unsigned_max, bit_and, bit_or, bit_xor };
}
