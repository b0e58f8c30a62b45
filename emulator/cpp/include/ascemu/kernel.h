// All that kernel_operator.h gives a kernel.
#pragma once

#include <assert.h>

#include <cstdint>
#include <limits>
#include <tuple>
#include <utility>

#include "ascemu/matmul.h"
#include "ascemu/names.h"
#include "ascemu/system.h"
#include "ascemu/tiling_data.h"
