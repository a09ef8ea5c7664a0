/* A convoy on a std::mutex, for demangled names and source lines. */
#include <cstdio>
#include <mutex>

#include "workload.h"

namespace shop
{
std::mutex stock_mutex;
double wait_seconds;

struct Inventory {
	static NAMED void restock(double seconds);
};

void Inventory::restock(double seconds)
{
	double asked_at = now();
	std::unique_lock<std::mutex> guard(stock_mutex);

	wait_seconds += now() - asked_at;
	sleep_for(seconds);
	guard.unlock();
	KEEP_FRAME();
}

static NAMED void count()
{
	double asked_at = now();
	std::unique_lock<std::mutex> guard(stock_mutex);

	wait_seconds += now() - asked_at;
	guard.unlock();
	KEEP_FRAME();
}
} // namespace shop

static NAMED void slow_loop()
{
	while (workload_running()) {
		shop::Inventory::restock(0.040);
		sleep_for(0.005);
	}
}

static NAMED void fast_loop()
{
	while (workload_running()) {
		shop::count();
		sleep_for(0.005);
	}
}

int main(int argc, char **argv)
{
	workload_init(argc, argv, "");
	workload_start();
	spawn("slow", slow_loop);
	spawn_many("fast", 4, fast_loop);
	join_all();
	std::printf("{\"wait_seconds\": %.6f}\n", shop::wait_seconds);
	return 0;
}
