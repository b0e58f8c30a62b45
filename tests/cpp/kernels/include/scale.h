#pragma once

struct Factor {
    float value;
};
