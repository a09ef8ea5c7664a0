#include "cacheline/run.h"

#define MAX_FALLBACK_STACKS 4096
#define PAGE_BYTES 4096

struct code_excerpt read_code(const struct process *process, remote_addr pc)
{
	struct code_excerpt code = {.pc = pc, .before = CODE_BYTES_BEFORE};

	code.size = process_read_some(process, pc - code.before, code.bytes, sizeof(code.bytes));
	if (code.size <= code.before) {
		code.before = MIN(pc % PAGE_BYTES, CODE_BYTES_BEFORE);
		code.size = process_read_some(process, pc - code.before, code.bytes,
					      code.before + CODE_BYTES_AFTER);
	}
	code.before = code.size > code.before ? code.before : (code.size = 0);
	return code;
}

bool run_is_in_runtime(const struct line_run *run, const struct line_event *event)
{
	struct address_space *space = run->context->space;
	remote_addr pc = event->regs.value[USER_PC];

	if (!run->input->has_runtime || address_space_is_generated(space, pc))
		return false;

	const struct module *module = address_space_code_at(space, pc);

	return !module || !module->binary || binary_is_runtime(module->binary);
}

struct store run_access(const struct line_run *run, const struct line_event *event)
{
	const struct site_operand *operand = &event->operand;

	if (!WATCHES_LINES || event->news == LINE_TICK)
		return (struct store){
			event->regs.value[USER_PC] + operand->distance,
			operand->is_wanted ? register_value(&event->regs, operand->to_store) : 0};

	const struct code_excerpt code =
		read_code(run->context->process, event->regs.value[USER_PC]);

	return site_previous_store(&code, &event->regs);
}

struct stack *run_stack(struct line_run *run, const struct line_event *event, struct store access)
{
	const struct line_input *input = run->input;
	uint64_t site = hash_mix(hash_mix(event->news, event->regs.value[USER_PC]), access.value);
	void *own_key = NUMBER_KEY(hash_mix(site, event->who.serial));
	struct stack *stack = input->stack_of(input->context, event, access.pc, access.value);

	if (!stack)
		return g_hash_table_lookup(run->fallback_stacks, own_key)
			       ?: g_hash_table_lookup(run->fallback_stacks, NUMBER_KEY(site));
	if (g_hash_table_size(run->fallback_stacks) >= MAX_FALLBACK_STACKS)
		g_hash_table_remove_all(run->fallback_stacks);
	g_hash_table_insert(run->fallback_stacks, NUMBER_KEY(site), stack_ref(stack));
	g_hash_table_insert(run->fallback_stacks, own_key, stack);
	return stack;
}

void run_add_cost(struct line_run *run, remote_addr key, thread_id thread, struct stack *stack,
		  uint64_t stalled_ns, uint64_t writing_ns)
{
	*(struct line_cost *)array_add(run->resolved->line_costs) =
		(struct line_cost){{stack_ref(stack), thread, 0, 1}, key, stalled_ns, writing_ns};
}
