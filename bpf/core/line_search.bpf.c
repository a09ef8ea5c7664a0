/*
 * Finds cache lines that CPUs fight over. A thread stands still during its tick, so if a line that
 * it was just using changes meanwhile, another CPU is writing it.
 */
#include "core/line_search.h"
#include "core/mappings.h"
#include "core/sample.h"
#include "core/saved_regs.h"
#include "lines.h"

#define HEAT_SLOTS 4096
#define HOT_TICKS 2
#define RATE_LIMITED_HOT_TICKS 3
/* A probe speaks for this many of the ticks that its site had before it was decoded. */
#define REPAID_TICKS 2
#define HEAT_NS 2000000000ULL
#define PROBED_LINES 4
/* A line that is written less often than this costs its readers only a few percent. */
#define PROBE_NS 8000
#define MAX_REREADS 256
#define ENOUGH_CHANGES 16
/* Most hot code is healthy. After this many quiet ticks, a site is probed only now and then. */
#define PATIENCE_TICKS 32
#define TICKS_PER_LATER_PROBE 8
#define LINE_SAMPLE_INTERVAL_NS 30000000

struct heat {
	__u64 site;
	__u64 since;
	__u32 ticks;
	__u32 missed_ticks;
};

struct probe {
	struct line_event event;
	/* Not on the stack, of which older kernels allow the sampling's callers very little. */
	struct sample_request request;
	__u64 addresses[SITE_OPERANDS];
	__u64 count;
	struct {
		__u64 operand;
		__u64 line;
		__u64 words[LINE_WORDS];
	} lines[PROBED_LINES];
	__u64 fresh[LINE_WORDS];
};

static struct heat heats[HEAT_SLOTS];

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct line_key);
	__type(value, struct line_site);
} line_sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct line_key);
	__type(value, __u64); /* until when */
} known_lines SEC(".maps");

/* The tick's, and a watchpoint's, which it can interrupt. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct probe);
} probes SEC(".maps");

static __always_inline struct probe *start_event(const struct watched_thread *thread, __u32 news,
						 __u64 now)
{
	const __u32 slot = news == LINE_WRITE;
	struct probe *probe = bpf_map_lookup_elem(&probes, &slot);

	if (!probe)
		return NULL;
	__builtin_memset(&probe->event, 0, sizeof(probe->event));
	probe->event.type = EVENT_LINE;
	probe->event.news = news;
	probe->event.who = thread->who;
	probe->event.time = now;
	probe->request =
		(struct sample_request){.reason = SAMPLE_LINE, .now = now, .is_needed = true};
	probe->count = 0;
	copy_user_regs(bpf_get_current_task_btf(), &probe->event.regs);
	return probe;
}

static __always_inline void send_event(struct line_event *event)
{
	if (!ring_has_room() || bpf_ringbuf_output(&ring, event, sizeof(*event), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&losses.events, 1);
}

/* CPUs may race on it: it holds only estimates. */
static __always_inline struct heat *heat_of(__u64 site)
{
	__u64 slot = site % HEAT_SLOTS;

	barrier_var(slot);
	return &heats[slot < HEAT_SLOTS ? slot : 0];
}

/* True once in a while for a site that keeps getting ticks. */
static __always_inline bool warms_up(__u64 site, bool is_missed, __u64 now)
{
	struct heat *heat = heat_of(site);
	bool is_cold = now - heat->since > HEAT_NS;

	if (heat->site != site && !is_cold && heat->ticks > 1) {
		heat->ticks--;
		return false;
	}
	if (heat->site != site || now - heat->since > 2 * HEAT_NS)
		heat->missed_ticks = 0;
	if (heat->site != site || is_cold)
		*heat = (struct heat){site, now, 0, heat->missed_ticks};
	heat->missed_ticks += is_missed;
	return ++heat->ticks ==
	       (READ_ONCE(control.rate_limit) ? RATE_LIMITED_HOT_TICKS : HOT_TICKS);
}

/* The ticks that this one stands for, whatever its probe finds. */
static __always_inline __u64 repay_ticks(__u64 site)
{
	struct heat *heat = heat_of(site);
	__u32 missed = heat->site == site ? heat->missed_ticks : 0;
	__u32 repaid = missed < REPAID_TICKS ? missed : REPAID_TICKS;

	if (repaid)
		heat->missed_ticks = missed - repaid;
	return 1 + repaid;
}

static __always_inline __u64 read_slot(const void *source, __u64 address)
{
	(void)source;
	return is_plain_memory(address) ? read_user_word(address) : 0;
}

/* Works out where an operand points, and adds its line to those to probe if it `may_probe`. */
__noinline int locate_operand(struct probe *probe, struct line_site *site, __u64 number,
			      __u64 may_probe)
{
	if (!probe || !site || number >= SITE_OPERANDS)
		return 0;

	const struct site_operand *operand = &site->operands[number];
	__u64 address = operand_address(operand, &probe->event.regs, read_slot, NULL);
	__u64 count = probe->count;

	probe->addresses[number] = address;
	if (!may_probe || !operand->is_near || count >= PROBED_LINES)
		return 0;
	for (__u64 i = 0; i < PROBED_LINES; i++)
		if (i < count && probe->lines[i].line == line_of(address))
			return 0;
	if (!is_plain_memory(address))
		return 0;
	probe->lines[count].operand = number;
	probe->lines[count].line = line_of(address);
	probe->count += !bpf_probe_read_user(probe->lines[count].words, LINE_BYTES,
					     (void *)line_of(address));
	return 0;
}

/* Returns 1 if the line has changed, and notes where. */
__noinline int reread_line(struct probe *probe, __u64 number)
{
	__u64 any = 0;

	if (!probe || number >= PROBED_LINES ||
	    bpf_probe_read_user(probe->fresh, LINE_BYTES, (void *)probe->lines[number].line))
		return 0;
	for (int i = 0; i < LINE_WORDS; i++) {
		__u64 changed = probe->lines[number].words[i] ^ probe->fresh[i];

		probe->lines[number].words[i] = probe->fresh[i];
		probe->event.changed_bits[i] |= changed;
		any |= changed;
	}
	probe->event.changes += any != 0;
	return any != 0;
}

/* Returns the first of the lines to change, or PROBED_LINES. */
static __always_inline __u64 await_change(struct probe *probe)
{
	__u64 start = bpf_ktime_get_ns();

	for (__u64 i = 0; i < MAX_REREADS && probe->count; i++) {
		__u64 number = i % probe->count;

		if (reread_line(probe, number))
			return number;
		if (bpf_ktime_get_ns() - start > PROBE_NS)
			break;
	}
	return PROBED_LINES;
}

/* Returns the operand whose line another CPU keeps writing, or SITE_OPERANDS. */
__noinline int find_busy_operand(struct probe *probe)
{
	__u64 number = probe ? await_change(probe) : PROBED_LINES;

	barrier_var(number);
	if (!probe || number >= PROBED_LINES)
		return SITE_OPERANDS;

	__u64 start = bpf_ktime_get_ns();

	/* The first change only chose the line. The rate is that of those after it. */
	probe->event.changes = 0;
	for (int i = 0; i < MAX_REREADS; i++) {
		reread_line(probe, number);
		probe->event.probed_ns = bpf_ktime_get_ns() - start;
		if (probe->event.probed_ns > PROBE_NS || probe->event.changes >= ENOUGH_CHANGES)
			break;
	}
	return probe->event.changes ? (int)probe->lines[number].operand : SITE_OPERANDS;
}

static __always_inline __u64 find_known_operand(const struct probe *probe, __u64 count, __u64 now)
{
	for (__u64 i = 0; i < SITE_OPERANDS && i < count; i++) {
		const struct line_key key = {line_of(probe->addresses[i]), probe->event.who.image};
		const __u64 *until = bpf_map_lookup_elem(&known_lines, &key);

		if (until && now < *until)
			return i;
	}
	return SITE_OPERANDS;
}

static __always_inline __u64 find_wanted_operand(const struct line_site *site)
{
	for (__u64 i = 0; i < SITE_OPERANDS; i++)
		if (site->operands[i].is_wanted)
			return i;
	return SITE_OPERANDS;
}

static __always_inline void sample_stall(struct watched_thread *thread, struct line_site *site,
					 struct sample_request *request, __u64 now)
{
	request->is_needed = !site->was_sampled;
	if ((request->is_needed || now - thread->line_sampled_at >= LINE_SAMPLE_INTERVAL_NS) &&
	    send_sample(thread, request)) {
		thread->line_sampled_at = now;
		site->was_sampled = 1;
	}
}

static __always_inline void probe_site(struct watched_thread *thread, struct line_site *site,
				       __u64 now, __u64 tick_ns)
{
	struct probe *probe = start_event(thread, LINE_TICK, now);
	__u32 quiet = site->quiet_ticks++;
	bool may_probe = quiet < PATIENCE_TICKS || quiet % TICKS_PER_LATER_PROBE == 0;

	if (!probe)
		return;
	for (__u64 i = 0; i < SITE_OPERANDS && i < site->count; i++)
		locate_operand(probe, site, i, may_probe);

	__u64 number = find_wanted_operand(site);

	if (number >= SITE_OPERANDS)
		number = (__u32)find_busy_operand(probe);
	if (number < SITE_OPERANDS)
		site->quiet_ticks = 0;
	else
		number = find_known_operand(probe, site->count, now);
	barrier_var(number);
	if (number >= SITE_OPERANDS)
		return;
	probe->event.address = probe->addresses[number];
	probe->event.operand = site->operands[number];
	probe->event.tick_ns = tick_ns;
	sample_stall(thread, site, &probe->request, now);
	send_event(&probe->event);
}

__noinline int search_lines(struct watched_thread *thread, __u64 now, __u64 tick_ns)
{
	if (!thread)
		return 0;

	const struct line_key key = {PROGRAM_COUNTER(saved_regs(bpf_get_current_task_btf())),
				     thread->who.image};
	struct line_site *site = bpf_map_lookup_elem(&line_sites, &key);
	__u64 age = site ? now - site->decoded_at : -1ULL;
	__u64 hash = mix(mix(key.image, key.address), 0);
	/* It serves a little longer, while its successor is on the way. */
	bool serves = age < SITE_LIFE_NS + 2 * HEAT_NS;

	if (age > SITE_LIFE_NS && warms_up(hash, !serves, now)) {
		struct probe *probe = start_event(thread, LINE_HOT_SITE, now);

		if (probe)
			send_event(&probe->event);
	}
	if (site && site->count && serves)
		probe_site(thread, site, now, tick_ns * repay_ticks(hash));
	return 0;
}

__noinline int note_write(struct watched_thread *thread, __u64 address)
{
	struct probe *probe = thread ? start_event(thread, LINE_WRITE, bpf_ktime_get_ns()) : NULL;

	if (!probe)
		return 0;
	probe->event.address = address;
	probe->event.value = read_slot(NULL, address);
	send_sample(thread, &probe->request);
	send_event(&probe->event);
	return 0;
}
