#pragma once

#include "analyze/advice.h"

extern const struct runtime_advice rust_advice;
