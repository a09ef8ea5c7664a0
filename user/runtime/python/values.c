#include "runtime/python/values.h"

#include "runtime/python/attributes.h"

#define MAX_KEPT_VALUES 64
#define MAX_LOCALS 64
#define MAX_MANAGERS 256

/* The statement keeps its manager's `__exit__`: bound or, from 3.14, with the manager after it. */
static void add_managers(const struct python_vm *vm, struct python_codes *codes,
			 const struct python_raw_frame *frame, GArray *managers)
{
	uint32_t count = MIN(python_kept_values(codes, frame), MAX_KEPT_VALUES);

	if (!count)
		return;

	g_autoptr(GArray) values = python_words_at(
		vm,
		python_value_stack(vm->process, &vm->layout->shared, frame->address, frame->code),
		count);

	for (guint i = 0; i < values->len && managers->len < MAX_MANAGERS; i++) {
		python_ref value = PYTHON_UNTAGGED(g_array_index(values, python_ref, i));
		const struct python_type type = python_type_of(vm, value);

		if (g_str_equal(type.name, "method") || g_str_has_prefix(type.name, "builtin_"))
			*(python_ref *)array_add(managers) = python_body(vm, value, 8);
		else if (i + 1 < values->len && (g_str_equal(type.name, "function") ||
						 g_str_equal(type.name, "method_descriptor")))
			*(python_ref *)array_add(managers) =
				PYTHON_UNTAGGED(g_array_index(values, python_ref, i + 1));
	}
}

static struct python_raw_frame suspended_frame(const struct python_vm *vm, python_ref generator)
{
	const struct python_offsets *offsets = &vm->layout->shared;
	remote_addr field = generator + vm->layout->generator_frame;
	remote_addr frame = vm->layout->minor >= 11 ? field : python_word(vm, field);

	return (struct python_raw_frame){
		frame, PYTHON_UNTAGGED(python_word(vm, frame + offsets->frame_code)),
		python_word(vm, frame + offsets->frame_instruction)};
}

/* Each of its callbacks is a pair, of which the second is a manager's bound `__exit__`. */
static void add_stacked(const struct python_vm *vm, python_ref exit_stack, GArray *managers)
{
	g_autoptr(GArray) callbacks = python_items(
		vm, python_attribute(vm, exit_stack, "_exit_callbacks"), MAX_KEPT_VALUES);

	for_each_element(const python_ref, callback, callbacks) {
		python_ref method = python_word(vm, *callback + vm->layout->tuple_items + 8);

		if (managers->len < MAX_MANAGERS && python_has_type(vm, method, "method"))
			*(python_ref *)array_add(managers) = python_body(vm, method, 8);
	}
}

void python_add_entered(const struct python_vm *vm, struct python_codes *codes,
			const struct python_raw_stack *stack, GArray *managers, GArray *generators)
{
	for (uint32_t i = 0; i < python_kept_frames(stack); i++)
		add_managers(vm, codes, python_frame_at(stack, i), managers);
	for (guint i = 0; i < managers->len; i++) {
		python_ref manager = g_array_index(managers, python_ref, i);
		python_ref generator = python_has_type(vm, manager, "_GeneratorContextManager")
					       ? python_attribute(vm, manager, "gen")
					       : 0;

		if (python_has_type(vm, manager, "ExitStack"))
			add_stacked(vm, manager, managers);
		if (!python_has_type(vm, generator, "generator"))
			continue;

		const struct python_raw_frame frame = suspended_frame(vm, generator);

		add_managers(vm, codes, &frame, managers);
		if (generators)
			python_add_locals(vm, codes, &frame, generators);
	}
}

void python_add_locals(const struct python_vm *vm, struct python_codes *codes,
		       const struct python_raw_frame *frame, GArray *locals)
{
	const struct python_code *code = python_code_at(codes, frame->code);
	const struct python_offsets *offsets = &vm->layout->shared;
	remote_addr first = frame->address + offsets->frame_locals;
	/* Up to 3.10, a closure's variables are not in the count. */
	uint64_t count =
		!code ? 0
		: offsets->frame_values
			? (python_word(vm, frame->address + offsets->frame_values) - first) / 8
			: code->local_count;
	g_autoptr(GArray) values = python_words_at(vm, first, MIN(count, MAX_LOCALS));

	for_each_element(const python_ref, value, values)
		if (PYTHON_UNTAGGED(*value))
			*(python_ref *)array_add(locals) = PYTHON_UNTAGGED(*value);
}

python_ref python_receiver(const struct python_vm *vm, const struct python_raw_frame *frame)
{
	return python_without_cell(
		vm,
		PYTHON_UNTAGGED(python_word(vm, frame->address + vm->layout->shared.frame_locals)));
}
