#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops rust_runtime;
