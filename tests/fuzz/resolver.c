/* Gives a worker's resolver three sweeps of a world, and checks what it makes of them. */
#include <unistd.h>

#include "kernel.h"

static void check_text(const char *text)
{
	g_assert_true(!text || g_utf8_validate(text, -1, NULL));
}

static void check_stack(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++) {
		check_text(stack->frames[i]->function);
		check_text(stack->frames[i]->path);
	}
}

static void check_line(const struct line_facts *line)
{
	for_each_element(const struct line_field, field, line->fields) {
		g_assert_cmpuint(field->offset, <, LINE_BYTES);
		check_text(field->place.name);
		check_text(field->place.variable);
	}
}

/* Returns how many of its waiters have a living holder, or a suspect. */
static unsigned int check_resolved(const struct resolved_events *resolved)
{
	unsigned int held = 0;

	check_text(resolved->facts.runtime_version);
	for_each_pointer(const char, limit, resolved->facts.limits)
		check_text(limit);
	for_each_value(const char, name, resolved->thread_names)
		check_text(name);
	for_each_value(const struct lock_identity, lock, resolved->locks)
		check_text(lock->name);
	for_each_value(const struct line_facts, line, resolved->lines)
		check_line(line);
	for_each_element(const struct thread_state, state, resolved->thread_states) {
		check_stack(state->of.stack);
		g_assert_true(!state->of.lock ||
			      g_hash_table_contains(resolved->locks, NUMBER_KEY(state->of.lock)));
		held += state->holder.status == HOLDER_ALIVE || state->holder.suspects[0];
	}
	return held;
}

/* It finds this process in the first cgroup that it tries, and so lists no real ones. */
static struct node *empty_node(void)
{
	static struct node *node;

	if (!node) {
		g_autofree char *members = g_strdup_printf("%d\n", getpid());

		target.text = members;
		node = node_new("node", "/dev/null");
		target.text = NULL;
	}
	return node;
}

static struct resolved_events *resolve_raw_events(struct resolver *resolver, struct raw_events *raw)
{
	target_ask();

	struct resolved_events *resolved = resolver_resolve(resolver, raw);

	raw_events_free(raw);
	target_ask();
	return resolved;
}

void read_world(const struct world *world, struct input input)
{
	const bool is_healthy = !input.size;
	g_autofree uint8_t *memory = g_memdup2(world->memory->data, world->memory->len);
	g_autoptr(GArray) sites = array_new(sizeof(struct site_request), NULL);
	struct kernel kernel = {world, .started_at = g_get_monotonic_time() * 1000, .sites = sites};

	take(&input, &kernel.script, sizeof(kernel.script));

	g_autoptr(GHashTable) files = kernel_files(&kernel);
	struct walk_budget *walks = walk_budget_new(PROBE_ALWAYS);
	struct resolver *resolver = resolver_new(1, 0, world->cache, empty_node(), walks);
	struct raw_events *probe = raw_events_new();
	unsigned int held = 0;

	target = (struct target){memory, world->memory->len, files, .file = world->library};
	world_edit(world, input, BEFORE_ATTACH, memory);
	probe->is_probe = true;
	g_assert_null(resolve_raw_events(resolver, probe));
	for (enum phase phase = FIRST_SWEEP; phase <= MID_SWEEP; phase++) {
		bool is_last = phase == MID_SWEEP;

		if (!is_last)
			world_edit(world, input, phase, memory);

		struct raw_events *raw = kernel_sweep(&kernel, resolver, phase, is_last);

		if (is_last)
			world_edit(world, input, phase, memory);

		struct resolved_events *resolved = resolve_raw_events(resolver, raw);

		held = check_resolved(resolved);
		resolved_events_unref(resolved);
	}
	if (is_healthy && !held)
		g_error("no lock of the healthy world has a holder");
	resolver_free(resolver);
	walk_budget_free(walks);
	target = (struct target){.file = -1};
}
