/* No counters are needed: the encodings come from tables, and page faults stand in for events. */
#include "capture/pmu.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "testing.h"

#define PAGE 4096UL

static const char *listed(const struct pmu_event_set *set)
{
	GString *text = g_string_new("");

	for (const struct pmu_event *event = set->events; event < set->events + set->count;
	     event++) {
		const struct perf_event_attr *attributes = &event->attributes;

		assert_int_equal(attributes->sample_type, MEMORY_SAMPLE_TYPE);
		/* The kernel sets the bits above the event and its mask itself. */
		g_string_append_printf(text, "%s%u:%04x%s%s%s", text->len ? " " : "",
				       attributes->type, (unsigned int)attributes->config & 0xffff,
				       attributes->exclude_kernel ? "u" : "",
				       attributes->precise_ip ? "p" : "",
				       event->meaning == MEANS_STORE ? "s" : "");
	}
	return scoped_text(g_string_free(text, false));
}

static struct pmu_events events_of(const char *model, bool has_ibs)
{
	const char *devices = temporary_directory();

	g_setenv("LIBPFM_ENCODE_INACTIVE", "1", true);
	put_file(devices, "cpu/type", "4\n");
	if (has_ibs)
		put_file(devices, "ibs_op/type", "11\n");
	return pmu_events_for(model, devices);
}

TEST(intels_servers_get_the_events_of_their_manuals)
{
	const char *const models[] = {"skx", "clx", "icx", "spr"};

	for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
		const struct pmu_events events = events_of(models[i], false);

		assert_text(listed(&events.signal), "4:04d2u 4:04d3u");
		assert_text(listed(&events.futex_probe), "4:04d2up 4:04d3up 4:82d0ups");
	}
}

TEST(older_and_smaller_ones_get_theirs)
{
	const struct pmu_events broadwell = events_of("bdw_ep", false),
				desktop = events_of("skl", false);

	assert_text(listed(&broadwell.futex_probe), "4:04d2up 4:10d3up 4:82d0ups");
	assert_text(listed(&desktop.futex_probe), "4:04d2up 4:82d0ups");
}

TEST(amd_counts_fills_and_samples_with_ibs)
{
	const struct pmu_events zen2 = events_of("amd64_fam17h_zen2", true);
	const struct pmu_events zen3 = events_of("amd64_fam19h_zen3", true);
	const struct pmu_events zen4 = events_of("amd64_fam19h_zen4", true);

	assert_text(listed(&zen2.signal), "4:1243u");
	assert_text(listed(&zen3.signal), "");
	assert_text(listed(&zen4.signal), "4:1643u");
	assert_text(listed(&zen4.futex_probe), "11:0000");
	assert_int_equal(zen4.futex_probe.events[0].attributes.sample_period % 16, 0);
}

TEST(without_the_on_demand_probe_there_is_no_signal)
{
	assert_int_equal(events_of("amd64_fam19h_zen4", false).signal.count, 0);
	assert_int_equal(events_of("knl", false).signal.count, 0);
	assert_int_equal(pmu_events_for("skx", temporary_directory()).signal.count, 0);
}

struct ring {
	uint8_t bytes[256];
	uint64_t tail, head;
};

static void put(struct ring *ring, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		ring->bytes[ring->head++ % sizeof(ring->bytes)] = value >> 8 * i;
}

static void put_header(struct ring *ring, uint32_t type, uint16_t mode, uint16_t size)
{
	put(ring, type, 4);
	put(ring, mode | PERF_RECORD_MISC_EXACT_IP, 2);
	put(ring, size, 2);
}

/* Field by field, in the order of perf_event_open(2). */
static void put_sample(struct ring *ring, uint16_t mode, uint64_t address, uint64_t source)
{
	put_header(ring, PERF_RECORD_SAMPLE, mode, 40);
	put(ring, 4242, 4);
	put(ring, 4243, 4);
	put(ring, address, 8);
	put(ring, 2003, 8);
	put(ring, source, 8);
}

static const char *decoded(const struct ring *ring, enum sample_meaning meaning)
{
	g_autoptr(GArray) samples = array_new(sizeof(struct memory_sample), NULL);
	GString *text = g_string_new("");

	perf_records_decode(ring->bytes, sizeof(ring->bytes), ring->tail, ring->head, meaning,
			    samples);
	for_each_element(const struct memory_sample, sample, samples)
		g_string_append_printf(text, "%d/%d %" PRIx64 "*%" PRIu64 "%s%s;", sample->pid,
				       sample->tid, sample->address, sample->period,
				       sample->is_transfer ? " hitm" : "",
				       sample->is_store ? " store" : "");
	return scoped_text(g_string_free(text, false));
}

TEST(records_are_decoded_wherever_the_ring_wraps)
{
	for (uint64_t start = 1024; start < 1024 + 256; start += 8) {
		struct ring ring = {.tail = start, .head = start};

		put_sample(&ring, PERF_RECORD_MISC_USER, 0x1008,
			   PERF_MEM_S(OP, LOAD) | PERF_MEM_S(SNOOP, HITM));
		put_header(&ring, PERF_RECORD_LOST, 0, 24);
		put(&ring, 1, 8);
		put(&ring, 99, 8);
		put_sample(&ring, PERF_RECORD_MISC_USER, 0x2000,
			   PERF_MEM_S(OP, LOAD) | PERF_MEM_S(SNOOP, HIT));
		put_sample(&ring, PERF_RECORD_MISC_KERNEL, 0x3000, PERF_MEM_S(OP, STORE));
		put_sample(&ring, PERF_RECORD_MISC_USER, 0x1010,
			   PERF_MEM_S(OP, STORE) | PERF_MEM_S(SNOOP, NA));
		assert_text(decoded(&ring, MEANS_ANY_OPERATION),
			    "4242/4243 1008*8 hitm;4242/4243 1010*8 store;");
		assert_contains(decoded(&ring, MEANS_TRANSFER), "2000*2003 hitm;");
	}
}

TEST(a_record_of_an_impossible_size_ends_the_reading)
{
	const uint16_t sizes[] = {0, 4, 200};

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		struct ring ring = {0};

		put_header(&ring, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizes[i]);
		put_sample(&ring, PERF_RECORD_MISC_USER, 0x1000, 0);
		assert_text(decoded(&ring, MEANS_STORE), "");
	}
}

static struct pmu_event_set page_faults(uint64_t period, enum sample_meaning meaning)
{
	const struct perf_event_attr attributes = {.size = sizeof(attributes),
						   .type = PERF_TYPE_SOFTWARE,
						   .config = PERF_COUNT_SW_PAGE_FAULTS,
						   .sample_period = period,
						   .sample_type = MEMORY_SAMPLE_TYPE,
						   .exclude_kernel = 1};

	return (struct pmu_event_set){{{attributes, meaning}}, 1};
}

static remote_addr touch_pages(size_t count)
{
	char *pages = mmap(NULL, count * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < count; i++)
		((volatile char *)pages)[i * PAGE + 24] = 1;
	munmap(pages, count * PAGE);
	return (uintptr_t)pages;
}

static struct pmu *open_or_skip(struct pmu_events events)
{
	struct pmu *pmu = scoped(pmu_open(&events), pmu_close);

	if (geteuid()) {
		print_message("Events on every CPU need root.\n");
		skip();
	}
	return pmu;
}

TEST(a_signal_from_a_watched_process_starts_a_burst_that_has_its_addresses)
{
	struct pmu *pmu = open_or_skip(
		(struct pmu_events){page_faults(1, MEANS_TRANSFER), page_faults(1, MEANS_STORE)});
	g_autoptr(GHashTable) watched = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) samples = array_new(sizeof(struct memory_sample), NULL);
	const double moment = 10e-6;
	unsigned int found = 0;

	assert_true(pmu_is_on(pmu));
	touch_pages(50);
	assert_false(pmu_follow_signal(pmu, moment, watched, true));
	g_hash_table_add(watched, NUMBER_KEY(getpid()));
	touch_pages(50);
	assert_false(pmu_follow_signal(pmu, 1, watched, true));
	touch_pages(50);
	assert_false(pmu_follow_signal(pmu, moment, watched, false));
	touch_pages(50);
	assert_true(pmu_follow_signal(pmu, moment, watched, true));

	remote_addr start = touch_pages(100);

	pmu_end_burst(pmu, samples);
	for_each_element(const struct memory_sample, sample, samples)
		found += sample->tid == gettid() && sample->is_store &&
			 sample->address == start + found * PAGE + 24;
	assert_int_equal(found, 100);
	touch_pages(10);
	pmu_end_burst(pmu, g_array_set_size(samples, 0));
	assert_int_equal(samples->len, 0);
}

TEST(an_event_that_this_machine_lacks_is_no_refusal)
{
	struct pmu_events events = {page_faults(1, MEANS_TRANSFER), page_faults(1, MEANS_STORE)};

	events.futex_probe.events[0].attributes.config = 999;

	const struct pmu *pmu = open_or_skip(events);

	assert_false(pmu_is_on(pmu));
	assert_int_equal(pmu_problem(pmu), 0);
}

TEST(a_refusal_is_told)
{
	struct pmu_events events = {page_faults(1, MEANS_TRANSFER), page_faults(1, MEANS_STORE)};
	bool is_root = !geteuid();

	assert_int_equal(is_root ? seteuid(65534) : 0, 0);

	const struct pmu *pmu = scoped(pmu_open(&events), pmu_close);
	const char *paranoia =
		scoped_text(read_text_file("/proc/sys/kernel", "perf_event_paranoid"));

	assert_int_equal(is_root ? seteuid(0) : 0, 0);
	assert_int_equal(pmu_problem(pmu), g_ascii_strtoll(paranoia, NULL, 10) > 0 ? EACCES : 0);
}
