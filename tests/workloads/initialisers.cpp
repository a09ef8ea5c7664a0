/*
 * Threads wait for something that is set up once: a function's static variable.
 *
 *   once     it is set up by std::call_once
 *
 *   self     the initialiser asks for it again
 *   mutex    the initialiser wants a mutex, whose holder wants the variable
 *   join     the initialiser waits for a thread that wants the variable
 *   slow     the initialiser sleeps. Another thread is in that function, but before the variable.
 *   spin     the initialiser computes
 *   healthy  the initialiser is quick
 */
#include <atomic>
#include <mutex>

#include "workload.h"

static std::mutex disk_lock;
static std::once_flag tariffs_flag;
static std::atomic<bool> has_begun, has_disk;

static int look_up(bool is_early = false);

static void await(const std::atomic<bool> &flag)
{
	while (!flag)
		sleep_for(0.005);
}

static NAMED void quote()
{
	await(has_begun);
	look_up();
	sleep_for_ever();
}

// NOLINTBEGIN(misc-no-recursion): that is one of the faults
static NAMED int read_tariffs()
{
	has_begun = true;
	if (has_word("self"))
		return look_up() + 1;
	if (has_word("mutex")) {
		await(has_disk);

		const std::lock_guard<std::mutex> guard(disk_lock);
	}
	if (has_word("join"))
		pthread_join(spawn("helper", quote), nullptr);
	while (has_word("spin"))
		compute_for(1);
	sleep_for(has_word("slow") ? 3600 : 0.05);
	return 1;
}

/* Each caller has a copy, so the initialiser's thread need share no function with a waiter. */
static inline __attribute__((always_inline)) int tariff(bool is_early)
{
	if (is_early)
		sleep_for(3600);
	if (has_word("once")) {
		std::call_once(tariffs_flag, read_tariffs);
		return 0;
	}

	static const int tariffs = read_tariffs();

	return tariffs;
}

static NAMED int look_up(bool is_early)
{
	return tariff(is_early) + 1;
}

// NOLINTEND(misc-no-recursion)

static NAMED void load()
{
	tariff(false);
	sleep_for_ever();
}

static NAMED void save()
{
	const std::lock_guard<std::mutex> guard(disk_lock);

	has_disk = true;
	await(has_begun);
	look_up();
}

int main(int argc, char **argv)
{
	workload_init(argc, argv, "once self mutex join slow spin healthy");
	spawn("loader", load);
	if (has_word("mutex")) {
		spawn("saver", save);
	} else if (!has_word("self") && !has_word("join")) {
		spawn_many("waiter", 2, quote);
		spawn("early", [] { look_up(true); });
	}
	await(has_begun);
	workload_hang(nullptr);
}
