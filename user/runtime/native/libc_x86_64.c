#include "runtime/native/libc.h"

struct libc_layout libc_layout_of(const struct runtime_context *context)
{
	(void)context;
	return (struct libc_layout){0};
}

/* It points to itself. */
bool is_thread_pointer(const struct process *process, remote_addr address)
{
	return address && process_word(process, address) == address;
}
