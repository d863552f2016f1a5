// Every library sees these headers, precompiled, before its first line. So they cannot depend on
// compile options, which reach them as the constants in anymetal/intrinsics.h.
#include <metal_stdlib>
