#include "heap/growth.h"
#include "scene.h"

#define MIB 1048576.0
#define HOUR 3600.0
#define BASE_OBJECTS 600000
#define BASE_BYTES (300 * MIB)
#define PAGE_BYTES 16384
#define STEP_SECONDS 10

/* What a worker has gained by some time, without its garbage. */
struct gain {
	double objects, empty_slots, outside_bytes;
};

struct life {
	struct gain (*gain_at)(double time);
	double seconds;
	double limit_bytes;
	double major_every; /* by default 5 minutes */
	guint32 seed;
};

struct outcome {
	struct heap_history *history;
	double first_found_at; /* INFINITY if it never was */
	double first_suspected_at;
	bool is_found; /* at the end */
	struct growth growth;
};

static struct heap_sample sample_at(const struct life *life, double time, GRand *random)
{
	struct gain gain = life->gain_at(time);
	double survivors = BASE_OBJECTS + gain.objects + g_rand_double_range(random, 0, 20000);
	double slots = 1.4 * (BASE_OBJECTS + gain.objects) + gain.empty_slots;
	double bytes = BASE_BYTES + slots * SLOT_BYTES + gain.outside_bytes +
		       g_rand_double_range(random, 0, 20 * MIB);

	return (struct heap_sample){
		time,
		{.runs = {(uint64_t)time, (uint64_t)(time / (life->major_every ?: 300))},
		 .marked_slots = (uint64_t)survivors,
		 .live_slots = (uint64_t)(survivors + g_rand_double_range(random, 0, 200000)),
		 .slots = (uint64_t)slots,
		 .pages = (uint64_t)(slots * SLOT_BYTES / PAGE_BYTES),
		 .page_bytes = PAGE_BYTES},
		bytes,
		.has_cgroup = true,
		life->limit_bytes,
		bytes};
}

/* Asks as the daemon would, each minute. */
static struct outcome live(struct life life)
{
	GRand *random = seeded_random(life.seed);
	struct outcome outcome = {.first_found_at = INFINITY, .first_suspected_at = INFINITY};

	for (int time = 0; time <= life.seconds; time += STEP_SECONDS) {
		struct heap_sample sample = sample_at(&life, time, random);
		struct heap_history *before = outcome.history;

		outcome.history = heap_history_add(before, &sample);
		heap_history_unref(before);
		if (time % 60)
			continue;
		outcome.is_found = find_growth(outcome.history, NULL, 0, &outcome.growth);
		if (outcome.is_found)
			outcome.first_found_at = MIN(outcome.first_found_at, time);
		if (isinf(outcome.first_suspected_at) &&
		    is_growth_suspected(outcome.history, false))
			outcome.first_suspected_at = time;
	}
	release_later(outcome.history, (GDestroyNotify)heap_history_unref);
	return outcome;
}

#define assert_never_found(...) assert_true(isinf(live(__VA_ARGS__).first_found_at))
#define assert_about(actual, expected) \
	assert_in_range(llround(1000 * (actual) / (expected)), 850, 1150)

static struct gain nothing(double time)
{
	(void)time;
	return (struct gain){0};
}

static struct gain slow_leak(double time)
{
	return (struct gain){.objects = 30 * time};
}

static struct gain warm_up(double time)
{
	double part = 1 - exp(-time / 900);

	return (struct gain){.objects = 500000 * part, .outside_bytes = 200 * MIB * part};
}

static struct gain leak_after_warm_up(double time)
{
	struct gain gain = warm_up(time);

	gain.objects += slow_leak(time).objects;
	return gain;
}

static struct gain cache(double time)
{
	return (struct gain){.objects = 400 * MIN(time, 1800)};
}

static struct gain one_jump(double time)
{
	return time > 2 * HOUR ? (struct gain){2e6, 0, 500 * MIB} : (struct gain){0};
}

static struct gain hourly_job(double time)
{
	return (struct gain){.objects = fmod(time, HOUR) < 900 ? 2000 * fmod(time, HOUR) : 0};
}

static struct gain fragmenting(double time)
{
	return (struct gain){.objects = 2 * time, .empty_slots = 400 * time};
}

static struct gain arenas(double time)
{
	return (struct gain){.outside_bytes = 50 * MIB * time / HOUR};
}

static struct gain runaway(double time)
{
	return (struct gain){.outside_bytes = 2 * MIB * time};
}

static struct gain fixed_leak(double time)
{
	return slow_leak(MIN(time, 8 * HOUR));
}

TEST(a_slow_leak_is_found_with_its_rate_and_was_suspected_well_before)
{
	struct outcome leak = live((struct life){slow_leak, .seconds = 12 * HOUR});

	assert_true(leak.is_found);
	assert_int_equal(leak.growth.cause, GROWTH_RETAINED);
	assert_about(leak.growth.objects / leak.growth.seconds, 30);
	assert_in_range(leak.first_found_at, HOUR, 5 * HOUR);
	assert_true(leak.first_suspected_at < leak.first_found_at - 600);
	assert_true(isnan(leak.growth.seconds_left));
}

TEST(a_warm_up_does_not_count_towards_the_rate_of_a_leak)
{
	struct outcome leak = live((struct life){leak_after_warm_up, .seconds = 12 * HOUR});

	assert_true(leak.is_found);
	assert_about(leak.growth.objects / leak.growth.seconds, 30);
}

TEST(healthy_lives_never_raise_it)
{
	assert_never_found((struct life){nothing, .seconds = 24 * HOUR});
	assert_never_found((struct life){nothing, .seconds = 6 * HOUR, .limit_bytes = 360 * MIB});
	for (guint32 seed = 0; seed < 10; seed++)
		assert_never_found((struct life){warm_up, .seconds = 3 * HOUR, .seed = seed});
	assert_never_found((struct life){warm_up, .seconds = HOUR, .limit_bytes = 700 * MIB});
	assert_never_found((struct life){cache, .seconds = 6 * HOUR});
	assert_never_found((struct life){one_jump, .seconds = 12 * HOUR});
	assert_never_found((struct life){hourly_job, .seconds = 12 * HOUR});
}

TEST(old_objects_may_be_dead_until_a_major_collection)
{
	assert_never_found(
		(struct life){slow_leak, .seconds = 12 * HOUR, .major_every = 24 * HOUR});
}

TEST(pages_that_stay_empty_are_fragmentation)
{
	struct outcome heap = live((struct life){fragmenting, .seconds = 6 * HOUR});

	assert_true(heap.is_found);
	assert_int_equal(heap.growth.cause, GROWTH_FRAGMENTED);
}

TEST(the_time_left_is_the_room_over_the_rate)
{
	struct outcome heap =
		live((struct life){arenas, .seconds = 6 * HOUR, .limit_bytes = 1024 * MIB});

	assert_true(heap.is_found);
	assert_int_equal(heap.growth.cause, GROWTH_UNKNOWN);
	assert_about(heap.growth.bytes / heap.growth.seconds, 50 * MIB / HOUR);
	assert_about(heap.growth.seconds_left, (1024 - 640) / 50.0 * HOUR);
}

TEST(dangerous_growth_is_found_in_minutes_and_sooner_under_a_limit)
{
	assert_in_range(live((struct life){runaway, .seconds = 600}).first_found_at, 120, 180);
	assert_in_range(live((struct life){runaway, .seconds = 120, .limit_bytes = 560 * MIB})
				.first_found_at,
			60, 60);
}

TEST(growth_that_has_stopped_is_no_longer_found)
{
	struct outcome leak = live((struct life){fixed_leak, .seconds = 10 * HOUR});

	assert_true(leak.first_found_at < 8 * HOUR);
	assert_false(leak.is_found);
}

TEST(a_month_of_history_stays_small)
{
	struct heap_history *history = NULL;

	for (int time = 0; time < 30 * 24 * HOUR; time += 300) {
		struct heap_history *before = history;

		history = heap_history_add(before, &(struct heap_sample){.time = time});
		heap_history_unref(before);
	}
	assert_in_range(scoped(history, heap_history_unref)->count, 50, 300);
}

static struct scene *leaking(void)
{
	struct scene *scene = scene_in("ruby", 3, 10);

	scene->options.is_unasked = true;
	scene->process->facts.heap.history = heap_history_ref(
		live((struct life){slow_leak, .seconds = 8 * HOUR, .limit_bytes = 1024 * MIB})
			.history);
	return scene;
}

TEST(the_finding_gives_the_rate_by_the_hour_and_the_limit)
{
	struct scene *scene = leaking();

	assert_findings(scene, "memory_growth");
	assert_text(evidence_text(scene_finding(scene, 0), "cause"), "retained_objects");
	assert_contains(scene_finding(scene, 0)->summary, " objects an hour, for the last ");
	assert_contains(scene_finding(scene, 0)->summary, "its memory limit of 1.0 GiB in ");
}

TEST(a_hang_explains_growth_and_a_passing_long_wait_does_not)
{
	struct scene *hung = leaking(), *slow = leaking();

	scene_stick(hung, 1, LOCK_A, 2, 60);
	scene_stick(hung, 2, LOCK_B, 1, 60);
	assert_findings(hung, "deadlock");
	scene_stick(slow, 1, LOCK_A, 2, 5);
	assert_findings(slow, "long_wait memory_growth");
}
