#include "kernel.h"

#include <sys/syscall.h>

#include "resolve/process_image.h"

/* Above any real one, since the resolver asks the real kernel for their affinity. */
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

static void set_thread_files(const struct raw_thread_state *raw_state, bool has_moved)
{
	g_autofree char *call = g_strdup_printf("task/%u/syscall", raw_state->who.tid);
	g_autofree char *status = g_strdup_printf("task/%u/status", raw_state->who.tid);
	const __u64 *regs = raw_state->regs.value;

	set_file(target.files, call,
		 raw_state->phase == PHASE_BLOCKED
			 ? g_strdup_printf("%u 0x%llx 0x1 0x0 0x0 0x0 0x0 0x%llx 0x%llx\n",
					   raw_state->cause.syscall, regs[FIRST_ARGUMENT],
					   regs[USER_SP], regs[USER_PC] + has_moved)
			 : g_strdup("running\n"));
	set_file(target.files, status,
		 g_strdup_printf("\nvoluntary_ctxt_switches: %llu\n",
				 raw_state->blocks + has_moved));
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
static struct sample *add_sample(struct raw_events *raw, const struct runtime *managed,
				 const struct raw_thread_state *raw_state,
				 enum sample_reason reason)
{
	static struct sample_event event;
	struct sample_header *header = &event.header;

	*header = (struct sample_header){
		.reason = reason,
		.who = raw_state->who,
		.wait = raw_state->wait,
		.weight = 1,
		.time = raw_state->time,
		.copied_at = raw_state->time,
		.cause = raw_state->cause,
		.regs = raw_state->regs,
	};
	header->stack_size = process_read_some(target_process(), raw_state->regs.value[USER_SP],
					       event.stack, STACK_BYTES);
	header->has_lock_bytes = process_read(target_process(), lock_slot(raw_state->cause.address),
					      header->lock_bytes, LOCK_BYTES);
	if (knows_threads(managed))
		header->runtime_size =
			managed->ops->copy_frames(managed->state, &raw_state->regs, &event.runtime);
	return raw_events_add_sample(raw, &event);
}

static __u64 read_word(const void *process, __u64 address)
{
	return process_word(process, address);
}

/* Another CPU has changed the line's last word meanwhile. */
static void add_line_event(struct raw_events *raw, const struct raw_thread_state *raw_state,
			   enum line_news news, struct site_operand operand)
{
	remote_addr address =
		operand_address(&operand, &raw_state->regs, read_word, target_process());

	*(struct line_event *)array_add(raw->line_events) = (struct line_event){
		.news = news,
		.who = raw_state->who,
		.changes = 1,
		.probed_ns = 1000,
		.time = raw_state->time,
		.tick_ns = TICK_LENGTH_NS,
		.address = address,
		.value = process_word(target_process(), address),
		.operand = operand,
		.changed_bits[LINE_WORDS - 1] = 1,
		.regs = raw_state->regs,
	};
}

static void add_access(struct raw_events *raw, const struct raw_thread_state *raw_state,
		       struct site_operand operand)
{
	/* As many as it takes to confirm a suspect, or to request a watch. */
	const int repeats = 4;

	for (int i = 0; i < repeats; i++) {
		add_line_event(raw, raw_state, LINE_TICK, operand);
		add_line_event(raw, raw_state, LINE_WRITE, operand);
	}
}

static void add_ticks(const struct kernel *kernel, struct raw_events *raw,
		      const struct runtime *managed, const struct actor *actor,
		      struct raw_thread_state raw_state)
{
	add_sample(raw, managed, &raw_state,
		   actor->is_hand_over ? SAMPLE_HAND_OVER : SAMPLE_RUNNING);
	add_sample(raw, managed, &raw_state, SAMPLE_LINE);
	add_line_event(raw, &raw_state, LINE_HOT_SITE, (struct site_operand){0});
	for_each_element(const struct site_request, request, kernel->sites)
		for (int i = 0;
		     request->pc == raw_state.regs.value[USER_PC] && i < request->site.count; i++)
			add_access(raw, &raw_state, request->site.operands[i]);
	if (!actor->touched)
		return;
	/* A runtime's world has no code that uses its objects. */
	raw_state.regs.value[USER_BX] = actor->touched;
	raw_state.regs.value[USER_CX] = actor->checked_type;
	add_access(raw, &raw_state,
		   (struct site_operand){(uint8_t)raw_state.regs.value[USER_AX], .base = USER_BX,
					 NO_REGISTER, .size = 8, .writes = true,
					 .is_wanted = actor->checked_type != 0,
					 .to_store = USER_CX});
}

static void add_wait(struct raw_events *raw, const struct raw_thread_state *raw_state)
{
	*(struct raw_counter *)array_add(raw->counters) = (struct raw_counter){
		{raw_state->cause, .thread = raw_state->who.serial, raw_state->wait, COUNTER_WAIT},
		.value.wait.ns = SWEEP_NS};
	if (raw->has_timeline)
		*(struct span_event *)array_add(raw->spans) = (struct span_event){
			.sort = SPAN_BLOCK,
			.thread = raw_state->who.serial,
			.cause = raw_state->cause,
			.start = raw_state->time - SWEEP_NS,
			.end = raw_state->time,
			.wait = raw_state->wait,
		};
}

static void add_thread(const struct kernel *kernel, struct raw_events *raw,
		       const struct runtime *managed, uint32_t index)
{
	const struct world *world = kernel->world;
	const struct habit habit = kernel->script.habits[index];
	struct raw_thread_state *raw_state = array_add(raw->raw_states);
	struct actor actor;

	memcpy(&actor, target.memory + (world->actors[index] - MEMORY_START), sizeof(actor));
	*raw_state = (struct raw_thread_state){
		.who = {.serial = index + 1, .tid = FIRST_TID + index, .inner_tid = index + 1},
		.phase = actor.is_running ? PHASE_RUNNING : PHASE_BLOCKED,
		.time = raw->sweep_time,
		.regs = actor.regs,
	};
	if (actor.is_running) {
		raw_state->times.running_ns = raw_state->time - kernel->started_at;
		set_thread_files(raw_state, false);
		add_ticks(kernel, raw, managed, &actor, *raw_state);
		return;
	}
	raw_state->cause = cause_of(world->causes[index], &actor, habit);
	raw_state->wait = 1;
	raw_state->wait_start = kernel->started_at;
	set_thread_files(raw_state, habit.moves_on && raw->is_last);
	if (habit.is_seen && knows_threads(managed)) {
		const struct raw_thread_state plain = *raw_state;

		/* A runtime takes a cause from a raw thread state only if its wait is new. */
		raw_state->wait +=
			managed->ops->refine_cause(managed->state, &plain, &raw_state->cause);
	}
	if (habit.is_seen)
		add_sample(raw, managed, raw_state, SAMPLE_WAITER);
	add_wait(raw, raw_state);
}

static void add_hand_overs(const struct kernel *kernel, struct raw_events *raw,
			   const struct runtime *managed)
{
	const struct raw_thread_state *raw_states =
		(const struct raw_thread_state *)(void *)raw->raw_states->data;

	for (guint i = 0; i + 1 < raw->raw_states->len; i++) {
		if (!kernel->script.habits[raw_states[i].who.serial - 1].hands_over)
			continue;

		struct sample *sample = add_sample(raw, managed, &raw_states[i], SAMPLE_HAND_OVER);

		sample->header.cause = raw_states[i + 1].cause;
		sample->header.holder_cause = raw_states[i].cause;
		sample->header.held_while_blocked = HOLD_MOSTLY_BLOCKED;
	}
}

struct raw_events *kernel_sweep(struct kernel *kernel, struct resolver *resolver,
				unsigned int number, bool is_last)
{
	const struct process_image *image = resolver_image(resolver);
	const GArray *taught = resolver_line_requests(resolver)->sites;
	struct raw_events *raw = raw_events_new();

	g_array_append_vals(kernel->sites, taught->data, taught->len);
	raw->has_sweep = raw->is_task_poll = raw->searches_lines = true;
	raw->sweep_time = kernel->started_at + number * SWEEP_NS;
	raw->is_last = is_last;
	raw->has_timeline = kernel->script.has_timeline;
	raw->wants_detail = kernel->script.wants_detail;
	/* Such a runtime times its tasks' waits by the clock, and not by the sweeps. */
	if (has_only_carriers(&image->managed)) {
		target.skipped_ns = number * SWEEP_NS;
		raw->is_dump = is_last && kernel->script.ends_in_dump;
	}
	allow_reads(image, kernel->world->actor_count);
	for (uint32_t i = 0; i < kernel->world->actor_count; i++)
		if (!is_last || !kernel->script.habits[i].ends)
			add_thread(kernel, raw, &image->managed, i);
	add_hand_overs(kernel, raw, &image->managed);
	return raw;
}
