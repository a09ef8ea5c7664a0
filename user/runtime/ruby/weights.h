/* What the elements that a collection has gained keep alive. Only counts and sizes are read. */
#pragma once

#include "model/heap_census.h"
#include "runtime/ruby/vm.h"

/* Of one such element, by a sample of them. What they all share counts for none. */
struct weight ruby_weigh_elements(const struct ruby_vm *vm, const struct collection *collection);
