/* Tells a web application's endpoint from the other work that its framework gives to threads. */
#pragma once

#include "runtime/python/codes.h"

/* True if a route of FastAPI or Starlette leads to the function of the frame at `index`. */
bool python_is_endpoint(const struct python_vm *vm, struct python_codes *codes,
			const struct python_raw_stack *stack, uint32_t index);
