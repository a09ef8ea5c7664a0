#include "compare/programs.h"

#include <string.h>

/* With fewer, the samples say too little of which program it is. */
#define MIN_TELLING_FUNCTIONS 3
/* Of the smaller set of functions, to take two names for one program. */
static const double MIN_RENAMED_OVERLAP = 0.75;

static void program_free(void *data)
{
	struct program *program = data;

	g_hash_table_unref(program->functions);
	g_free(program);
}

static const char *own_name(const struct process_snapshot *process)
{
	return process->facts.title ?: process->facts.name ?: "(unknown)";
}

static struct program *find_program(const GPtrArray *programs, const char *name)
{
	for_each_pointer(struct program, program, programs)
		if (!strcmp(program->name, name))
			return program;
	return NULL;
}

static bool is_telling(const struct frame *frame)
{
	static const char *const everywhere[] = {"main", "_start", "<main>", "<module>", NULL};

	return frame->role != FRAME_RUNTIME && !frame->unnamed &&
	       !g_strv_contains(everywhere, frame->function);
}

static void add_functions(GHashTable *functions, const GArray *costs)
{
	for_each_element(const struct cost, cost, costs) {
		for (size_t i = 0; cost->stack && i < cost->stack->depth; i++) {
			const struct frame *frame = cost->stack->frames[i];

			if (is_telling(frame))
				g_hash_table_add(functions,
						 NUMBER_KEY(g_str_hash(frame->function)));
		}
	}
}

static GPtrArray *programs_of(const struct snapshot *snapshot)
{
	GPtrArray *programs = g_ptr_array_new_with_free_func(program_free);

	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		struct program *program = find_program(programs, own_name(process));

		if (!program) {
			program = g_new0(struct program, 1);
			program->name = own_name(process);
			program->functions = g_hash_table_new(NULL, NULL);
			g_ptr_array_add(programs, program);
		}
		program->watched_seconds += process->watched_seconds;
		program->is_lasting |= process->watched_seconds > snapshot->duration_seconds / 2;
		for (int kind = 0; kind < COST_KIND_COUNT; kind++)
			add_functions(program->functions, process->costs[kind]);
		for_each_element(const struct lock_snapshot, lock, process->locks) {
			add_functions(program->functions, lock->waiters);
			add_functions(program->functions, lock->holders);
		}
	}
	return programs;
}

/* The part of the smaller set of functions that both have, or `otherwise` if that cannot tell. */
static double overlap(const struct program *a, const struct program *b, double otherwise)
{
	guint fewer = MIN(g_hash_table_size(a->functions), g_hash_table_size(b->functions));
	guint shared = 0;
	GHashTableIter position;
	void *function;

	if (fewer < MIN_TELLING_FUNCTIONS)
		return otherwise;
	g_hash_table_iter_init(&position, a->functions);
	while (g_hash_table_iter_next(&position, &function, NULL))
		shared += g_hash_table_contains(b->functions, function);
	return (double)shared / fewer;
}

static struct program *find_renamed(const GPtrArray *programs, const struct program *earlier)
{
	struct program *best = NULL;
	double most = MIN_RENAMED_OVERLAP;

	for_each_pointer(struct program, program, programs) {
		double shared = program->twin ? 0 : overlap(earlier, program, 0);

		if (shared >= most) {
			best = program;
			most = shared;
		}
	}
	return best;
}

static void pair(struct programs *programs, struct program *earlier, struct program *later)
{
	if (!later)
		return;
	earlier->twin = later;
	later->twin = earlier;
	/* One interpreter runs many programs. */
	programs->are_related |= overlap(earlier, later, 1) > 0;
}

void programs_init(struct programs *programs, const struct compared_run runs[SIDE_COUNT])
{
	*programs = (struct programs){
		.of = {programs_of(runs[BEFORE].snapshot), programs_of(runs[AFTER].snapshot)}};
	for_each_pointer(struct program, program, programs->of[BEFORE])
		pair(programs, program, find_program(programs->of[AFTER], program->name));
	for_each_pointer(struct program, program, programs->of[BEFORE])
		if (!program->twin)
			pair(programs, program, find_renamed(programs->of[AFTER], program));
}

void programs_clear(struct programs *programs)
{
	g_ptr_array_unref(programs->of[BEFORE]);
	g_ptr_array_unref(programs->of[AFTER]);
}

const char *program_name(const struct programs *programs, enum side side,
			 const struct process_snapshot *process)
{
	const struct program *program = find_program(programs->of[side], own_name(process));

	return side == BEFORE && program && program->twin ? program->twin->name : own_name(process);
}

double program_seconds(const struct programs *programs, enum side side,
		       const struct process_snapshot *process, double run_seconds)
{
	const struct program *program = find_program(programs->of[side], own_name(process));

	/* The floor keeps a brief command from looking like a steady cost. */
	return CLAMP(program ? program->watched_seconds : run_seconds, run_seconds / 2,
		     run_seconds);
}
