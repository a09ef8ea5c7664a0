#include "runtime/go/http.h"

#include "runtime/go/types.h"

static void learn_layout(struct go_functions *functions, const struct go_function *neighbour,
			 struct http_layout *at)
{
	remote_addr response = go_type_made_by(
		functions, go_function_named(functions, "net/http.(*conn).readRequest", neighbour),
		"wroteHeader");
	remote_addr connection = go_type_behind(functions, response, "conn");
	const struct go_field current = go_field_of(functions, connection, "curReq");

	at->was_sought = true;
	/* An atomic.Value and an atomic.Pointer both end with the pointer. */
	at->response = current.offset + current.size - sizeof(remote_addr);
	at->is_known =
		current.size >= sizeof(remote_addr) &&
		go_find_fields(functions, (const struct go_wanted_field[]){
						  {connection, "hijackedv", 1, &at->is_hijacked},
						  {response, "wroteHeader", 1, &at->has_header},
						  {0}});
	if (go_is_late(functions))
		*at = (struct http_layout){0};
}

bool http_is_unanswered(const struct go_vm *vm, struct http_layout *at,
			const struct go_stack *stack, const struct place *place)
{
	const struct go_frame *server = go_find_frame(stack, "net/http.(*conn).serve");

	/* HTTP/2 keeps its response out of reach, so it goes by how streams wait. */
	if (!server)
		return !place->repeats && !place->awaits_context;
	if (!at->was_sought)
		learn_layout(vm->functions, server->site->function, at);

	remote_addr connection = go_first_argument(stack, server);
	remote_addr response =
		at->is_known ? process_word(vm->process, connection + at->response) : 0;

	return response && !go_number_at(vm, connection + at->is_hijacked, 1) &&
	       !go_number_at(vm, response + at->has_header, 1);
}

remote_addr http_client_connection(const struct go_stack *stack)
{
	return go_first_argument(
		stack, go_find_frame(stack, "net/http.(*persistConn).roundTrip")
			       ?: go_find_frame(stack, "net/http.(*persistConn).readLoop"));
}
