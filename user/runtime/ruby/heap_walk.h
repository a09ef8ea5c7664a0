/* Counts the objects of a running Ruby, a few pages at a time. Pages may change or vanish
 * meanwhile. */
#pragma once

#include "model/heap_census.h"
#include "runtime/ruby/vm.h"

struct heap_walk;

/* It also names the collection at `wanted`, unless that is 0. `vm` outlives it. */
struct heap_walk *heap_walk_new(const struct ruby_vm *vm, ruby_value wanted);
void heap_walk_free(struct heap_walk *walk);

/* Goes on until thread_cpu_seconds passes `deadline`. Returns a reference to the census once it is
 * whole. */
struct census *heap_walk_continue(struct heap_walk *walk, double deadline);
