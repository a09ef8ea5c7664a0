#include "runtime/python/endpoints.h"

#include "runtime/python/attributes.h"

/* A decorator's wrapper is of another module than the function that it wraps. */
#define MAX_WRAPPERS 3
#define MAX_ROUTERS 4
#define MAX_ROUTES 2048

static bool has_route_to(const struct python_vm *vm, python_ref routes, python_ref code)
{
	g_autoptr(GArray) items = python_items(vm, routes, MAX_ROUTES);

	for_each_element(const python_ref, route, items) {
		python_ref endpoint = python_attribute(vm, *route, "endpoint");

		if (python_has_type(vm, endpoint, "function") &&
		    python_word(vm, endpoint + vm->layout->function_code) == code)
			return true;
	}
	return false;
}

/* An endpoint's module has the application, or the router, that decorates it. */
static bool is_routed_in(const struct python_vm *vm, python_ref globals, python_ref code)
{
	g_autoptr(GArray) entries = python_entries(vm, globals);
	unsigned int routers = 0;

	for_each_element(const struct python_entry, entry, entries) {
		if (python_has_type(vm, entry->value, "module"))
			continue;

		python_ref router = python_attribute(vm, entry->value, "router") ?: entry->value;
		python_ref routes = python_attribute(vm, router, "routes");

		if (routes && routers++ < MAX_ROUTERS && has_route_to(vm, routes, code))
			return true;
	}
	return false;
}

/* 0 if the thread has left that frame since it was copied. */
static python_ref globals_of(const struct python_vm *vm, const struct python_raw_frame *frame)
{
	const struct python_offsets *offsets = &vm->layout->shared;
	python_ref globals = python_word(vm, frame->address + offsets->frame_globals);

	return PYTHON_UNTAGGED(python_word(vm, frame->address + offsets->frame_code)) == frame->code
		       ? globals
		       : 0;
}

bool python_is_endpoint(const struct python_vm *vm, struct python_codes *codes,
			const struct python_raw_stack *stack, uint32_t index)
{
	struct python_code *code = python_code_at(codes, python_frame_at(stack, index)->code);

	if (!code || code->is_routing_known)
		return code && code->is_endpoint;
	for (uint32_t inner = 0; inner <= MIN(index, MAX_WRAPPERS) && !code->is_endpoint; inner++) {
		python_ref globals = globals_of(vm, python_frame_at(stack, index - inner));

		code->is_routing_known |= globals != 0;
		code->is_endpoint = globals && is_routed_in(vm, globals, code->address);
	}
	return code->is_endpoint;
}
