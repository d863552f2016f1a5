// Every library sees these headers, precompiled, before its first line. So they cannot depend on
// compile options, which reach them as the constants in anymetal/intrinsics.h.
#include <metal_stdlib>

// Only our own headers are C++23.
#undef __cplusplus
#define __cplusplus 201703L
