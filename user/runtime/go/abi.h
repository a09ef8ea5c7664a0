/* How Go's compiler and runtime use the processor that waitwho is built for. */
#pragma once

#include "processor.h"

#if defined(PROCESSOR_x86_64)
#include "runtime/go/abi_x86_64.h"
#else
#include "runtime/go/abi_arm64.h"
#endif
