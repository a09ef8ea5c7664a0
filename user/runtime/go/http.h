/* What net/http's frames tell of a goroutine's request or call. */
#pragma once

#include "runtime/go/places.h"

struct http_layout {
	bool was_sought, is_known;
	uint32_t response, is_hijacked, has_header;
};

/* For a goroutine in a request. False for a stream or a WebSocket. */
bool http_is_unanswered(const struct go_vm *vm, struct http_layout *layout,
			const struct go_stack *stack, const struct place *place);

/* A client's connection: the same for the caller, and for the goroutine that reads the reply. Or 0.
 */
remote_addr http_client_connection(const struct go_stack *stack);
