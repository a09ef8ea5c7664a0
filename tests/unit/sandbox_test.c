#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/sandbox.h"
#include "testing.h"

#define MEMORY_BYTES (16 << 20)
#define INHERITED 100

static bool works_inside(bool (*action)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		dup2(open("/dev/null", O_RDONLY), INHERITED);
		_exit(sandbox_enter(STDERR_FILENO, MEMORY_BYTES) ? action() : 2);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
	return WEXITSTATUS(status);
}

static bool maps(size_t size, int flags)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

#define ACTION(name, works)    \
	static bool name(void) \
	{                      \
		return works;  \
	}

ACTION(take_little, maps(MEMORY_BYTES / 2, MAP_PRIVATE))
ACTION(take_much, maps(2UL * MEMORY_BYTES, MAP_PRIVATE))
ACTION(take_uncounted, maps(4096, MAP_SHARED) || maps(4096, MAP_PRIVATE | MAP_GROWSDOWN))
ACTION(open_file, open("/dev/null", O_RDONLY) >= 0)
ACTION(read_inherited, read(INHERITED, &(char){0}, 1) >= 0)
ACTION(open_socket, socket(AF_UNIX, SOCK_STREAM, 0) >= 0)
ACTION(signal_own_group, !kill(0, 0))
ACTION(start_process, _Fork() >= 0)

TEST(memory_is_limited)
{
	assert_true(works_inside(take_little));
	assert_false(works_inside(take_much));
	assert_false(works_inside(take_uncounted));
}

TEST(nothing_outside_can_be_reached)
{
	assert_false(works_inside(open_file));
	assert_false(works_inside(read_inherited));
	assert_false(works_inside(open_socket));
	assert_false(works_inside(signal_own_group));
	assert_false(works_inside(start_process));
}
