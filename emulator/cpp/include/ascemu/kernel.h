// All that kernel_operator.h gives a kernel.
#pragma once

#include <assert.h>

#include <cstdint>
#include <limits>

#include "ascemu/layouts.h"
#include "ascemu/matmul.h"
#include "ascemu/names.h"
#include "ascemu/system.h"
#include "ascemu/tiling_data.h"
