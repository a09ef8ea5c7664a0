/* Decodes hot sites, and routes the other events. */
#include "cacheline/search_private.h"

#define MAX_STAND_INS 4096
/* A site that goes without asks again within seconds. */
#define MAX_SITES_PER_RUN 128
#define PAGE_BYTES 4096

struct line_search *line_search_new(const struct runtime_context *context)
{
	struct line_search *search = g_new(struct line_search, 1);

	*search = (struct line_search){
		.context = context,
		.stand_ins = g_hash_table_new_full(NULL, NULL, NULL, stack_unref),
		.activity = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.busy = busy_lines_new(),
		.type_caches = type_caches_new(),
		.pmu_lines = pmu_lines_new(),
	};
	return search;
}

void line_search_free(struct line_search *search)
{
	g_hash_table_unref(search->stand_ins);
	g_hash_table_unref(search->activity);
	busy_lines_free(search->busy);
	type_caches_free(search->type_caches);
	g_hash_table_unref(search->pmu_lines);
	g_free(search);
}

bool line_search_avoids_device(const struct line_search *search)
{
	return search->avoids_device;
}

static struct code_excerpt read_code(const struct process *process, remote_addr pc)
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

bool search_is_in_runtime(const struct line_search *search, const struct line_event *event)
{
	struct address_space *space = search->context->space;
	remote_addr pc = event->regs.value[USER_PC];

	if (!search->input->has_runtime || address_space_is_generated(space, pc))
		return false;

	const struct module *module = address_space_code_at(space, pc);

	return !module || !module->binary || binary_is_runtime(module->binary);
}

static void decode_site(struct line_search *search, const struct line_event *event)
{
	const struct runtime_ops *ops = search->input->managed.ops;

	if (search->requests->sites->len >= MAX_SITES_PER_RUN)
		return;

	struct site_request *request = array_add(search->requests->sites);

	request->pc = event->regs.value[USER_PC];
	search->avoids_device = process_maps_device(search->context->process);

	bool is_in_runtime = search_is_in_runtime(search, event);

	/* There, only a type check matters. */
	if (!search->avoids_device && (!is_in_runtime || (ops && ops->note_hot_access))) {
		const struct code_excerpt code = read_code(search->context->process, request->pc);

		request->site = site_decode(&code, &event->regs);
	}
	request->site.decoded_at = event->time;
	for (int i = 0; i < request->site.count; i++) {
		struct site_operand *operand = &request->site.operands[i];

		operand->is_near &= !is_in_runtime;
		/* Such code serves many classes, and polls miss those that flip right back. */
		operand->is_wanted = type_cache_is_searched(search, operand, &event->regs) &&
				     operand->to_store != NO_REGISTER;
	}
}

struct store search_access(const struct line_search *search, const struct line_event *event)
{
	const struct site_operand *operand = &event->operand;

	if (event->news == LINE_TICK)
		return (struct store){
			event->regs.value[USER_PC] + operand->distance,
			operand->is_wanted ? register_value(&event->regs, operand->to_store) : 0};

	const struct code_excerpt code =
		read_code(search->context->process, event->regs.value[USER_PC]);

	return site_previous_store(&code, &event->regs);
}

struct stack *search_stack(struct line_search *search, const struct line_event *event,
			   struct store access)
{
	const struct line_input *input = search->input;
	uint64_t site = hash_mix(hash_mix(event->news, event->regs.value[USER_PC]), access.value);
	void *own_key = NUMBER_KEY(hash_mix(site, event->who.serial));
	struct stack *stack = input->stack_of(input->context, event, access.pc, access.value);

	if (!stack)
		return g_hash_table_lookup(search->stand_ins, own_key)
			       ?: g_hash_table_lookup(search->stand_ins, NUMBER_KEY(site));
	if (g_hash_table_size(search->stand_ins) >= MAX_STAND_INS)
		g_hash_table_remove_all(search->stand_ins);
	g_hash_table_insert(search->stand_ins, NUMBER_KEY(site), stack_ref(stack));
	g_hash_table_insert(search->stand_ins, own_key, stack);
	return stack;
}

void search_add_cost(struct line_search *search, remote_addr key, thread_id thread,
		     struct stack *stack, uint64_t stalled_ns, uint64_t writing_ns)
{
	*(struct line_cost *)array_add(search->resolved->line_costs) =
		(struct line_cost){{stack_ref(stack), thread, 0, 1}, key, stalled_ns, writing_ns};
}

void line_search_run(struct line_search *search, const struct line_input *input,
		     struct resolved_events *resolved, struct line_requests *requests)
{
	double cpu_seconds = 0;

	search->input = input;
	search->resolved = resolved;
	search->requests = requests;
	search->now = monotonic_ns();
	if (input->raw_states) {
		cpu_seconds = note_activity(search, input->raw_states);
		busy_lines_sweep(search);
	}
	pmu_lines_update(search);
	for_each_element(const struct line_event, event, input->events) {
		if (event->news == LINE_HOT_SITE)
			decode_site(search, event);
		else if (event->operand.is_wanted)
			type_cache_is_searched(search, &event->operand, &event->regs);
	}
	type_caches_poll(search, cpu_seconds);
	for_each_element(const struct line_event, event, input->events) {
		if (event->news == LINE_TICK && !type_cache_tick(search, event))
			busy_line_tick(search, event);
		if (event->news == LINE_WRITE && !type_cache_write(search, event))
			busy_line_write(search, event);
	}
}
