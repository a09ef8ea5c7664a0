/* Gives a worker's reader three sweeps of a world, and checks what it makes of them. */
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

/* Returns how many of its waiters have a living holder. */
static unsigned int check_reading(const struct reading *reading)
{
	unsigned int held = 0;

	check_text(reading->facts.runtime_version);
	for_each_pointer(const char, limit, reading->facts.limits)
		check_text(limit);
	for_each_value(const char, name, reading->thread_names)
		check_text(name);
	for_each_value(const struct lock_identity, lock, reading->locks)
		check_text(lock->name);
	for_each_value(const struct line_facts, line, reading->lines)
		check_line(line);
	for_each_element(const struct sighting, sighting, reading->sightings) {
		check_stack(sighting->of.stack);
		g_assert_true(!sighting->of.lock ||
			      g_hash_table_contains(reading->locks, NUMBER_KEY(sighting->of.lock)));
		held += sighting->holder.status == HOLDER_ALIVE;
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

static struct reading *read_batch(struct reader *reader, struct batch *batch)
{
	target_ask();

	struct reading *reading = reader_read(reader, batch);

	batch_free(batch);
	target_ask();
	return reading;
}

void read_world(const struct world *world, struct input input)
{
	const bool is_healthy = !input.size;
	g_autofree uint8_t *memory = g_memdup2(world->memory->data, world->memory->len);
	g_autoptr(GArray) sites = array_new(sizeof(struct site_order), NULL);
	struct kernel kernel = {world, .started_at = g_get_monotonic_time() * 1000, .sites = sites};

	take(&input, &kernel.script, sizeof(kernel.script));

	g_autoptr(GHashTable) files = kernel_files(&kernel);
	struct walk_budget *walks = walk_budget_new(PROBE_ALWAYS);
	struct reader *reader = reader_new(1, 0, world->cache, empty_node(), walks);
	struct batch *probe = batch_new();
	unsigned int held = 0;

	target = (struct target){memory, world->memory->len, files, .file = world->library};
	world_edit(world, input, BEFORE_ATTACH, memory);
	probe->is_probe = true;
	g_assert_null(read_batch(reader, probe));
	for (enum phase phase = FIRST_SWEEP; phase <= MID_SWEEP; phase++) {
		bool is_last = phase == MID_SWEEP;

		if (!is_last)
			world_edit(world, input, phase, memory);

		struct batch *batch = kernel_sweep(&kernel, reader, phase, is_last);

		if (is_last)
			world_edit(world, input, phase, memory);

		struct reading *reading = read_batch(reader, batch);

		held = check_reading(reading);
		reading_unref(reading);
	}
	if (is_healthy && !held)
		g_error("no lock of the healthy world has a holder");
	reader_free(reader);
	walk_budget_free(walks);
	target = (struct target){.file = -1};
}
