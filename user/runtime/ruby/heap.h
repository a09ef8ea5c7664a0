/* The counters of Ruby's collector. */
#pragma once

#include "model/heap_counters.h"
#include "runtime/ruby/vm.h"

/* Returns false if this build's collector is not the one that the layout describes. */
bool ruby_read_heap(const struct ruby_vm *vm, struct heap_counters *out);

/* `reason` has the flags behind GC.latest_gc_info. */
struct gc_cause ruby_explain_reason(uint64_t reason);

/* Where the addresses of the heap's pages are listed. Sets `count`. */
remote_addr ruby_page_list(const struct ruby_vm *vm, uint64_t *count);
