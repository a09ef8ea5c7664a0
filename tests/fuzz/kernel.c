#include "kernel.h"

#include <sys/syscall.h>

#include "reader/reader_private.h"

/* Above any real one, since the reader asks the real kernel for their affinity. */
#define FIRST_TID 5000000
#define STACK_BYTES 512
#define SWEEP_NS 1000000000ULL
#define TICK_LENGTH_NS 4000000

static void set_file(GHashTable *files, const char *name, char *text)
{
	g_hash_table_insert(files, g_strdup(name), text);
}

GHashTable *kernel_files(const struct kernel *kernel)
{
	const struct script *script = &kernel->script;
	GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autofree char *library = target_mapping(MEMORY_OFFSET, kernel->world->path);

	set_file(files, "maps",
		 g_strconcat(library,
			     script->maps_vdso ? "10010000-10012000 r-xp 0 00:00 0 [vdso]\n" : "",
			     script->maps_device ? "20000000-20001000 rw-s 0 00:05 2 /dev/fb0\n"
						 : "",
			     NULL));
	set_file(files, "exe", g_strdup(kernel->world->path));
	set_file(files, "status", g_strdup("\nVmRSS: 4096 kB\nRssAnon: 1024 kB\n"));
	set_file(files, "cgroup", g_strdup("0::/\n"));
	set_file(files, "fd", g_strdup("socket:[7]"));
	set_file(files, "net/tcp",
		 g_strdup_printf("0: 0100007F:0050 0100007F:1538 %s 0:0 0:0 0 0 0 7\n",
				 script->is_listening ? "0A" : "01"));
	return files;
}

static void set_thread_files(const struct thread_row *row, bool has_moved)
{
	g_autofree char *call = g_strdup_printf("task/%u/syscall", row->who.tid);
	g_autofree char *status = g_strdup_printf("task/%u/status", row->who.tid);
	const __u64 *regs = row->regs.value;

	set_file(target.files, call,
		 row->phase == PHASE_BLOCKED
			 ? g_strdup_printf("%u 0x%llx 0x1 0x0 0x0 0x0 0x0 0x%llx 0x%llx\n",
					   row->cause.syscall, regs[FIRST_ARGUMENT], regs[USER_SP],
					   regs[USER_PC] + has_moved)
			 : g_strdup("running\n"));
	set_file(target.files, status,
		 g_strdup_printf("\nvoluntary_ctxt_switches: %llu\n", row->blocks + has_moved));
}

static struct wait_cause cause_of(remote_addr place, const struct actor *actor, struct habit habit)
{
	static const uint16_t calls[] = {
		[CALL_POLL] = SYS_poll, [CALL_READ] = SYS_read, [CALL_SELECT] = SYS_select};
	struct wait_cause cause = {
		.site = actor->regs.value[USER_PC], .syscall = SYS_futex, .class = CAUSE_FUTEX};

	if (habit.is_at_lock) {
		cause.address = actor->regs.thread_pointer;
		cause.shape = SHAPE_TWO;
	}
	if (habit.call != CALL_OWN)
		cause = (struct wait_cause){.syscall = calls[habit.call],
					    .flags = CAUSE_ONE_CONNECTION};
	else if (place)
		memcpy(&cause, target.memory + (place - MEMORY_START), sizeof(cause));
	cause.class %= CAUSE_RUNTIME_CALL;
	cause.shape %= SHAPE_PI + 1;
	cause.flags = cause.flags % CAUSE_BEGAN_LATER | (habit.is_timed ? CAUSE_TIMED : 0);
	/* The kernel refuses a futex that is not aligned. */
	cause.address = cause.class == CAUSE_FUTEX ? cause.address & ~3ULL : 0;
	return cause;
}

/* A runtime's BPF code shares its walks with `copy_frames` and `refine_cause`, which stand in. */
static struct sample *add_sample(struct batch *batch, const struct runtime *managed,
				 const struct thread_row *row, enum sample_reason reason)
{
	static struct sample_event event;
	struct sample_header *header = &event.header;

	*header = (struct sample_header){
		.reason = reason,
		.who = row->who,
		.wait = row->wait,
		.weight = 1,
		.time = row->time,
		.copied_at = row->time,
		.cause = row->cause,
		.regs = row->regs,
	};
	header->stack_size = process_read_some(target_process(), row->regs.value[USER_SP],
					       event.stack, STACK_BYTES);
	header->has_lock_bytes = process_read(target_process(), lock_slot(row->cause.address),
					      header->lock_bytes, LOCK_BYTES);
	if (managed->ops)
		header->runtime_size =
			managed->ops->copy_frames(managed->state, &row->regs, &event.runtime);
	return batch_add_sample(batch, &event);
}

static __u64 read_word(const void *process, __u64 address)
{
	return process_word(process, address);
}

/* Another CPU has changed the line's last word meanwhile. */
static void add_line_event(struct batch *batch, const struct thread_row *row, enum line_news news,
			   struct site_operand operand)
{
	remote_addr address = operand_address(&operand, &row->regs, read_word, target_process());

	*(struct line_event *)array_add(batch->line_events) = (struct line_event){
		.news = news,
		.who = row->who,
		.changes = 1,
		.probed_ns = 1000,
		.time = row->time,
		.tick_ns = TICK_LENGTH_NS,
		.address = address,
		.value = process_word(target_process(), address),
		.operand = operand,
		.changed_bits[LINE_WORDS - 1] = 1,
		.regs = row->regs,
	};
}

static void add_access(struct batch *batch, const struct thread_row *row,
		       struct site_operand operand)
{
	/* As many as it takes to confirm a suspect, or to order a watch. */
	const int repeats = 4;

	for (int i = 0; i < repeats; i++) {
		add_line_event(batch, row, LINE_TICK, operand);
		add_line_event(batch, row, LINE_WRITE, operand);
	}
}

static void add_ticks(const struct kernel *kernel, struct batch *batch,
		      const struct runtime *managed, const struct actor *actor,
		      struct thread_row row)
{
	add_sample(batch, managed, &row, actor->is_hand_over ? SAMPLE_HAND_OVER : SAMPLE_RUNNING);
	add_sample(batch, managed, &row, SAMPLE_LINE);
	add_line_event(batch, &row, LINE_HOT_SITE, (struct site_operand){0});
	for_each_element(const struct site_order, order, kernel->sites)
		for (int i = 0; order->pc == row.regs.value[USER_PC] && i < order->site.count; i++)
			add_access(batch, &row, order->site.operands[i]);
	if (!actor->touched)
		return;
	/* A runtime's world has no code that uses its objects. */
	row.regs.value[USER_BX] = actor->touched;
	row.regs.value[USER_CX] = actor->checked_type;
	add_access(batch, &row,
		   (struct site_operand){(uint8_t)row.regs.value[USER_AX], .base = USER_BX,
					 NO_REGISTER, .size = 8, .writes = true,
					 .is_wanted = actor->checked_type != 0,
					 .to_store = USER_CX});
}

static void add_wait(struct batch *batch, const struct thread_row *row)
{
	*(struct raw_tally *)array_add(batch->tallies) =
		(struct raw_tally){{row->cause, .thread = row->who.serial, row->wait, TALLY_WAIT},
				   .value.wait.ns = SWEEP_NS};
	if (batch->has_timeline)
		*(struct interval_event *)array_add(batch->intervals) = (struct interval_event){
			.sort = INTERVAL_BLOCK,
			.thread = row->who.serial,
			.cause = row->cause,
			.start = row->time - SWEEP_NS,
			.end = row->time,
			.wait = row->wait,
		};
}

static void add_thread(const struct kernel *kernel, struct batch *batch,
		       const struct runtime *managed, uint32_t index)
{
	const struct world *world = kernel->world;
	const struct habit habit = kernel->script.habits[index];
	struct thread_row *row = array_add(batch->rows);
	struct actor actor;

	memcpy(&actor, target.memory + (world->actors[index] - MEMORY_START), sizeof(actor));
	*row = (struct thread_row){
		.who = {.serial = index + 1, .tid = FIRST_TID + index, .inner_tid = index + 1},
		.phase = actor.is_running ? PHASE_RUNNING : PHASE_BLOCKED,
		.time = batch->sweep_time,
		.regs = actor.regs,
	};
	if (actor.is_running) {
		row->times.running_ns = row->time - kernel->started_at;
		set_thread_files(row, false);
		add_ticks(kernel, batch, managed, &actor, *row);
		return;
	}
	row->cause = cause_of(world->causes[index], &actor, habit);
	row->wait = 1;
	row->wait_start = kernel->started_at;
	set_thread_files(row, habit.moves_on && batch->is_last);
	if (habit.is_seen && managed->ops) {
		const struct thread_row plain = *row;

		/* A runtime takes a cause from a row only if its wait is new. */
		row->wait += managed->ops->refine_cause(managed->state, &plain, &row->cause);
	}
	if (habit.is_seen)
		add_sample(batch, managed, row, SAMPLE_WAITER);
	add_wait(batch, row);
}

static void add_hand_overs(const struct kernel *kernel, struct batch *batch,
			   const struct runtime *managed)
{
	const struct thread_row *rows = (const struct thread_row *)(void *)batch->rows->data;

	for (guint i = 0; i + 1 < batch->rows->len; i++) {
		if (!kernel->script.habits[rows[i].who.serial - 1].hands_over)
			continue;

		struct sample *sample = add_sample(batch, managed, &rows[i], SAMPLE_HAND_OVER);

		sample->header.cause = rows[i + 1].cause;
		sample->header.holder_cause = rows[i].cause;
		sample->header.held_while_blocked = HOLD_MOSTLY_BLOCKED;
	}
}

struct batch *kernel_sweep(struct kernel *kernel, struct reader *reader, unsigned int number,
			   bool is_last)
{
	const GArray *taught = reader_line_orders(reader)->sites;
	struct batch *batch = batch_new();

	g_array_append_vals(kernel->sites, taught->data, taught->len);
	batch->has_sweep = batch->is_roll_call = batch->searches_lines = true;
	batch->sweep_time = kernel->started_at + number * SWEEP_NS;
	batch->is_last = is_last;
	batch->has_timeline = kernel->script.has_timeline;
	batch->wants_detail = kernel->script.wants_detail;
	allow_reads(reader, kernel->world->actor_count);
	for (uint32_t i = 0; i < kernel->world->actor_count; i++)
		if (!is_last || !kernel->script.habits[i].ends)
			add_thread(kernel, batch, &reader->managed, i);
	add_hand_overs(kernel, batch, &reader->managed);
	return batch;
}
