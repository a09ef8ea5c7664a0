#include "books.h"

struct thread_row row_of(thread_id thread, uint64_t time, uint64_t running_ns)
{
	return (struct thread_row){
		.who = {.serial = thread, .pid = 101, .tid = 100 + thread, .inner_tid = thread},
		.time = time,
		.times = {.running_ns = running_ns},
		.name = "worker",
	};
}

static void books_free(void *data)
{
	struct books *books = data;

	ledger_unref(books->ledger);
	account_free(books->total);
	reading_unref(books->reading);
	g_free(books);
}

struct books *books_new(void)
{
	struct books *books = g_new(struct books, 1);
	const struct thread_row first = row_of(1, START, 0);

	*books = (struct books){
		ledger_new(&(struct process_start){1, 101, 0, seconds_from_ns(START), START}),
		account_new(MAX_STACKS), reading_new(), START};
	ledger_apply_row(books->ledger, THREAD_SEEN, &first);
	return scoped(books, books_free);
}

static struct attribution attribute(struct books *books, thread_id thread, remote_addr lock,
				    const char *stack, uint64_t ns)
{
	if (lock)
		reading_mention(books->reading,
				&(struct lock_identity){lock, WAIT_LOCK, "mutex", .name = NULL});
	return (struct attribution){stack_ref(stack_of(stack)), thread, lock, (double)ns};
}

struct timed_wait *books_lock_wait(struct books *books, thread_id thread, remote_addr lock,
				   const char *stack, uint64_t ns)
{
	struct timed_wait *wait = array_add(books->reading->waits);

	ledger_apply(books->ledger,
		     &(struct process_event){THREAD_BLOCKED, .blocked = {thread, ns}});
	wait->of = attribute(books, thread, lock, stack, ns);
	wait->kind = WAIT_LOCK;
	wait->time = (struct wait_tally){.ns = ns, .longest_ns = ns, .ended = 1};
	return wait;
}

struct timed_wait *books_wait(struct books *books, thread_id thread, enum wait_kind kind,
			      uint64_t ns)
{
	struct timed_wait *wait = books_lock_wait(books, thread, 0, "", ns);

	wait->kind = kind;
	return wait;
}

struct charge *books_charge(struct books *books, thread_id holder, remote_addr lock,
			    const char *stack, uint64_t ns)
{
	struct charge *charge = array_add(books->reading->charges);

	charge->of = attribute(books, holder, lock, stack, ns);
	charge->time = (struct blame_tally){.ns = ns, .hand_overs = 1};
	charge->is_hand_over_sample = true;
	return charge;
}

struct sighting *books_see(struct books *books, thread_id thread, enum activity activity,
			   const char *stack)
{
	struct sighting *sighting = array_add(books->reading->sightings);

	*sighting = (struct sighting){.of = attribute(books, thread, 0, stack, 0),
				      .activity = activity};
	return sighting;
}

struct sighting *books_see_waiter(struct books *books, thread_id thread, thread_id holder,
				  const char *stack, uint64_t ns)
{
	struct timed_wait *so_far = books_lock_wait(books, thread, THE_LOCK, stack, ns);
	struct sighting *sighting = array_add(books->reading->sightings);
	double age = seconds_from_ns(books->now + ns - START);

	so_far->wait = 1;
	so_far->time = (struct wait_tally){.ns = ns};
	*sighting = (struct sighting){
		.of = attribute(books, thread, THE_LOCK, stack, 0),
		.activity = ACTIVITY_LOCKING,
		.wait = 1,
		.wait_start = START,
		.age_seconds = age,
		.unblamed_seconds = age,
		.holder = {.status = holder ? HOLDER_ALIVE : HOLDER_UNKNOWN, .thread = holder},
	};
	return sighting;
}

static void sweep(struct books *books, uint64_t ns, bool is_current)
{
	books->now += ns;
	books->reading->time = books->now;
	books->reading->is_current = is_current;
	ledger_apply(books->ledger,
		     &(struct process_event){PROCESS_READ, .reading = books->reading});
	reading_unref(books->reading);
	books->reading = reading_new();
}

void books_sweep(struct books *books, uint64_t ns)
{
	sweep(books, ns, true);
}

void books_sweep_old_image(struct books *books, uint64_t ns)
{
	sweep(books, ns, false);
}

static const struct process_snapshot *snapshot_of(const struct books *books, bool is_stale)
{
	account_add(books->total, scoped(ledger_turn_page(books->ledger), account_free));
	return scoped(ledger_snapshot(books->ledger, books->total, is_stale),
		      process_snapshot_free);
}

const struct process_snapshot *books_snapshot(const struct books *books)
{
	return snapshot_of(books, false);
}

const struct process_snapshot *books_stale_snapshot(const struct books *books)
{
	return snapshot_of(books, true);
}

const char *limits_of(const struct process_snapshot *process)
{
	GString *all = g_string_new("");

	for_each_pointer(const char, limit, process->facts.limits)
		g_string_append(all, limit);
	return scoped_text(g_string_free(all, false));
}
