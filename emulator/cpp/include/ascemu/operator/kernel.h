// What the vendor's build of an operator project gives its kernel. operators/kernels.py adds the tiling structures.
#pragma once

#include "ascemu/kernel.h"

// Each tiling key has its own build, in which TILING_KEY_VAR is that key.
#undef TILING_KEY_IS
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))

// The framework has set the system's workspace already, and the entry's parameter is the user's part.
namespace AscendC {
inline uint8_t* UserWorkspace(uint8_t* workspace) { return workspace; }
inline void KeepSystemWorkspace(uint8_t*) {}
}  // namespace AscendC
#define GetUserWorkspace UserWorkspace
#define SetSysWorkspace KeepSystemWorkspace
#define SetSysWorkSpace KeepSystemWorkspace
#define SetSysWorkspaceForce KeepSystemWorkspace

// For FORMAT_X, which the preprocessor may test. The numbers of the types come with the tiling structures.
#define FORMAT_NCHW 0
#define FORMAT_NHWC 1
#define FORMAT_ND 2
#define FORMAT_NC1HWC0 3
#define FORMAT_FRACTAL_Z 4
#define FORMAT_FRACTAL_NZ 29
