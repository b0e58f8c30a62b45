#pragma once

constexpr int kMostInputs = 4;
