#include "runtime/rust/wait_frames.h"

/* Unoptimised, parking_lot has about ten frames between a lock and the kernel. */
#define MAX_FRAMES 32

/* The first row that any frame matches decides. Modules move, so few are spelled out. */
static const struct {
	const char *pattern;
	enum rust_wait wait;
} RULES[] = {
	{"std::sys::*::lock_contended", RUST_WAIT_MUTEX},
	{"std::sys::*::read_contended", RUST_WAIT_READ},
	{"std::sys::*::write_contended", RUST_WAIT_WRITE},
	/* The lock of one of parking_lot's own queues has no key. */
	{"parking_lot_core::word_lock::*", RUST_WAIT_UNKNOWN},
	{"*::RawMutex::lock_slow*", RUST_WAIT_PARKING_MUTEX},
	/* DashMap's has the same names. */
	{"*::RawRwLock::*_slow*", RUST_WAIT_PARKING_RWLOCK},
	{"*::RawRwLock::wait_for_readers*", RUST_WAIT_PARKING_RWLOCK},
	{"*::RawRwLock::lock_common*", RUST_WAIT_PARKING_RWLOCK},
	{"std::sync::*Barrier::wait", RUST_WAIT_JOIN},
	{"std::thread::scoped::scope", RUST_WAIT_JOIN},
	{"std::sync::mp?c::*::send*", RUST_WAIT_SEND},
	{"crossbeam_channel::*::send*", RUST_WAIT_SEND},
	{"*::Condvar::wait*", RUST_WAIT_CONDVAR},
	{"std::*::Once::call*", RUST_WAIT_ONCE},
	{"std::*::Once::wait*", RUST_WAIT_ONCE},
	{"once_cell::*", RUST_WAIT_ONCE},
	/* Link-time optimisation may leave no frame of the condition variable. */
	{"tokio::*", RUST_WAIT_CONDVAR},
	{"rayon_core::*", RUST_WAIT_CONDVAR},
};

/* Those of the language, and the first that calls them. */
static guint count_inner_frames(const GPtrArray *frames)
{
	guint count = 0;

	while (count < MIN(frames->len, MAX_FRAMES) &&
	       ((const struct frame *)frames->pdata[count++])->role == FRAME_RUNTIME)
		continue;
	return count;
}

static enum rust_wait first_match(const GPtrArray *frames)
{
	guint count = count_inner_frames(frames);

	for (size_t row = 0; row < G_N_ELEMENTS(RULES); row++)
		for (guint i = 0; i < count; i++)
			if (g_pattern_match_simple(
				    RULES[row].pattern,
				    ((const struct frame *)frames->pdata[i])->function))
				return RULES[row].wait;
	return 0;
}

enum rust_wait rust_wait_in(const GPtrArray *frames, bool is_parked)
{
	enum rust_wait wait = first_match(frames);

	/* An older Once parks its waiters, and then nothing leads to it. */
	if (is_parked && wait == RUST_WAIT_ONCE)
		return RUST_WAIT_UNKNOWN;
	if (is_parked && (!wait || wait == RUST_WAIT_CONDVAR))
		return RUST_WAIT_PARK;
	return wait ?: RUST_WAIT_UNKNOWN;
}
