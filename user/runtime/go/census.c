#include "runtime/go/census.h"

/* The runtime allocates them side by side, so one read gets many. */
#define MAX_READ_BYTES (64 << 10)
#define MAX_GAP_BYTES 4096
/* Of those in new waits. A pool's queue may move quickly, but shows in any few of them. */
#define NEW_WAITS_READ 8
#define READINGS_PER_CLOCK 16

void census_init(struct go_census *census)
{
	*census = (struct go_census){g_ptr_array_new(),
				     .blocks = g_ptr_array_new_with_free_func(g_free)};
}

void census_clear(struct go_census *census)
{
	for_each_pointer(struct goroutine, goroutine, census->all)
		goroutine_clear(goroutine);
	g_ptr_array_unref(census->all);
	g_ptr_array_unref(census->blocks);
}

static int by_address(const void *left, const void *right)
{
	remote_addr a = (*(struct goroutine *const *)left)->address;
	remote_addr b = (*(struct goroutine *const *)right)->address;

	return (a > b) - (a < b);
}

/* The runtime's list only grows. */
static void add_new(struct go_census *census, const struct go_vm *vm)
{
	uint64_t slice[2] = {0};
	guint known = census->all->len;

	process_read(vm->process, vm->all_goroutines, slice, sizeof(slice));
	census->is_cut_short = slice[1] > MAX_GOROUTINES;
	if (MIN(slice[1], MAX_GOROUTINES) <= known)
		return;

	size_t count = MIN(slice[1], MAX_GOROUTINES) - known;
	g_autofree remote_addr *addresses = g_new(remote_addr, count);
	size_t size = process_read_some(vm->process, slice[0] + known * sizeof(remote_addr),
					addresses, count * sizeof(remote_addr));

	/* Its length is raised before its new end is written. */
	for (count = 0; count < size / sizeof(remote_addr) && addresses[count];)
		count++;
	if (!count)
		return;

	struct goroutine *block = g_new(struct goroutine, count);

	g_ptr_array_add(census->blocks, block);
	for (size_t i = 0; i < count; i++) {
		block[i] = (struct goroutine){addresses[i], .descriptor = -1};
		g_ptr_array_add(census->all, &block[i]);
	}
	g_ptr_array_sort(census->all, by_address);
}

static struct goroutine *look_up(const struct go_census *census, remote_addr address)
{
	const struct goroutine *wanted = &(struct goroutine){.address = address};
	struct goroutine **found = census->all->len
					   ? bsearch(&wanted, census->all->pdata, census->all->len,
						     sizeof(void *), by_address)
					   : NULL;

	return found ? *found : NULL;
}

struct goroutine *census_find(struct go_census *census, const struct go_vm *vm, remote_addr address)
{
	if (!look_up(census, address))
		add_new(census, vm);
	return look_up(census, address);
}

struct stamped {
	uint64_t stamp;
	struct goroutine *goroutine;
};

struct pass {
	struct go_census *census;
	struct go_reader *reader;
	unsigned int readings;
	double deadline;
	unsigned int read_count, new_waits_read;
	GArray *stamped; /* only at the first census */
};

static void read_if_due(struct pass *pass, guint index, const struct g_copy *g)
{
	struct go_census *census = pass->census;
	struct goroutine *goroutine = census->all->pdata[index];
	unsigned int readings = pass->readings;

	if (!readings && g->status == G_WAITING &&
	    (goroutine->is_lasting || pass->new_waits_read++ < NEW_WAITS_READ))
		readings = READ_PLACE;
	if (!census->is_finished || g->status == G_GONE || !(readings & ~goroutine->readings))
		return;

	struct go_budget *budget = go_budget_of(pass->reader->vm.functions);

	if (pass->read_count++ % READINGS_PER_CLOCK == 0)
		go_budget_start(budget, STAGE_SECONDS);
	goroutine_read(pass->reader, goroutine, g, readings);
	if (budget->is_spent ||
	    (pass->read_count % READINGS_PER_CLOCK == 0 && thread_cpu_seconds() > pass->deadline)) {
		census->is_finished = false;
		/* After it, so that one that is always too slow does not hide the others. */
		census->next = index + 1;
	}
}

static void visit(struct pass *pass, guint index, const struct g_copy *g)
{
	struct go_census *census = pass->census;
	struct goroutine *goroutine = census->all->pdata[index];

	goroutine_update(pass->reader, goroutine, g, census->taken_at);
	read_if_due(pass, index, g);
	if (g->status == G_GONE)
		return;
	census->runnable += g->status == G_RUNNABLE;
	census->holds_known_since =
		MIN(census->holds_known_since,
		    goroutine->holds && goroutine->holds->are_incomplete ? 0 : goroutine->holds_at);
	if (pass->stamped && g->status == G_WAITING && g->stamp && g->stamp < pass->reader->now)
		*(struct stamped *)array_add(pass->stamped) = (struct stamped){g->stamp, goroutine};
}

static void visit_all(struct pass *pass, guint first, guint end)
{
	const struct go_vm *vm = &pass->reader->vm;
	struct goroutine **all = (struct goroutine **)pass->census->all->pdata;
	g_autofree uint8_t *bytes = g_malloc(MAX_READ_BYTES + MAX_G_BYTES);

	for (guint next; first < end; first = next) {
		remote_addr start = all[first]->address;

		for (next = first + 1;
		     next < end && all[next]->address - start <= MAX_READ_BYTES &&
		     all[next]->address - all[next - 1]->address <= MAX_GAP_BYTES;)
			next++;

		bool is_read = process_read(vm->process, start, bytes,
					    all[next - 1]->address - start + vm->layout.g_bytes);

		for (guint i = first; i < next; i++) {
			remote_addr address = all[i]->address;
			const struct g_copy g =
				is_read ? go_parse_g(vm, address, bytes + (address - start))
					: (struct g_copy){address, .status = G_RUNNING};

			visit(pass, i, &g);
		}
	}
}

static int latest_first(const void *a, const void *b)
{
	return descending((double)((const struct stamped *)a)->stamp,
			  (double)((const struct stamped *)b)->stamp);
}

/*
 * A collection stamps the waits that are new to it with the time of the one before. So a wait is
 * not as old as its own stamp, but it is as old as any later one.
 */
static void date_by_stamps(GArray *stamped)
{
	uint64_t later = 0, latest = 0;

	g_array_sort(stamped, latest_first);
	for_each_element(const struct stamped, one, stamped) {
		later = one->stamp == latest ? later : latest;
		latest = one->stamp;
		if (later)
			one->goroutine->since = MIN(one->goroutine->since, later);
	}
}

void census_take(struct go_census *census, struct go_reader *reader, unsigned int readings,
		 double seconds)
{
	double began = thread_cpu_seconds();
	g_autoptr(GArray) stamped =
		census->taken_at ? NULL : array_new(sizeof(struct stamped), NULL);
	struct pass pass = {census, reader, readings, began + seconds, .stamped = stamped};
	unsigned int failures = reader->failures;

	add_new(census, &reader->vm);

	/* At random, so that each new wait has its chance to be read. */
	guint first = census->is_finished || !census->next
			      ? (guint)g_random_int_range(0, (int)census->all->len + 1)
			      : census->next;

	census->is_finished = true;
	census->runnable = 0;
	census->holds_known_since = census->is_cut_short ? 0 : reader->now;
	visit_all(&pass, first, census->all->len);
	visit_all(&pass, 0, first);
	if (stamped)
		date_by_stamps(stamped);
	if (reader->failures != failures)
		census->failures++;
	else if (census->is_finished)
		census->failures = 0;
	census->taken_at = reader->now;
	census->cost_seconds = thread_cpu_seconds() - began;
}
