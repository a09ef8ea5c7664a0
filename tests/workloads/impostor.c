/*
 * A library that exports what libruby does, or with AS_JVM libjvm, or with AS_PYTHON libpython.
 * Preload it.
 *
 * Every pointer in it leads back to where it came from, so no list or table ends. With
 * IMPOSTOR_HUGE set, every other word is the largest length instead.
 */
#include <stdint.h>
#include <stdlib.h>

enum {
	MAZE_WORDS = 1 << 17
};

static uintptr_t maze[MAZE_WORDS];

#ifdef AS_JVM

/* Each entry has this for all its names, so the type is its own superclass. */
#define FILLING "JavaThread"
#define TABLE(name, entry)                  \
	uintptr_t *gHotSpotVM##name = maze; \
	uint64_t gHotSpotVM##entry##ArrayStride = 2 * sizeof(*maze)

TABLE(Structs, StructEntry);
TABLE(Types, TypeEntry);
TABLE(IntConstants, IntConstantEntry);
TABLE(LongConstants, LongConstantEntry);
uint64_t gHotSpotVMStructEntryOffsetOffset = sizeof(*maze);
uint64_t gHotSpotVMTypeEntrySizeOffset = sizeof(*maze);

#elif defined(AS_PYTHON)

#define FILLING maze

const unsigned long Py_Version = 0x030b02f0;
extern uintptr_t runtime[MAZE_WORDS] __asm__("_PyRuntime") __attribute__((alias("maze")));

void Py_Initialize(void)
{
}

void PyEval_SaveThread(void)
{
}

#else

#define FILLING maze

const char ruby_version[] = "3.1.2";
uintptr_t *rb_cObject = maze;
static uintptr_t **volatile vm = (uintptr_t **)maze;

void rb_mutex_lock(void)
{
}

int rb_during_gc(void)
{
	return (int)vm[2][2];
}

#endif

static __attribute__((constructor)) void build_maze(void)
{
	const uintptr_t odd = getenv("IMPOSTOR_HUGE") ? INTPTR_MAX : (uintptr_t)FILLING;

	for (int i = 0; i < MAZE_WORDS; i++)
		maze[i] = i % 2 ? odd : (uintptr_t)FILLING;
}
