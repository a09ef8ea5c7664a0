#include "own_space.h"

#include "runtime/runtime.h"

struct address_space *own_address_space(void)
{
	struct binary_cache *cache = scoped(binary_cache_new(is_runtime_file), binary_cache_free);
	struct address_space *space = address_space_new(own_process(), cache);

	address_space_set_line_effort(space, LINES_ALWAYS);
	address_space_refresh(space);
	return scoped(space, address_space_free);
}
