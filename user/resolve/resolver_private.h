/* The resolver's state, for the files that implement it. */
#pragma once

#include <sched.h>

#include "cacheline/search.h"
#include "model/lock_site.h"
#include "resolve/resolver.h"
#include "runtime/runtime.h"

/* One wait whose stack is known. Its kernel counters may come at later sweeps. */
struct known_wait {
	struct stack *stack;
	enum line_effort line_effort; /* with which that was named */
	double stands_for;	      /* this many waits */
	/* Set if BPF did not see it begin with the runtime's help, and the sweep knows better. */
	bool refined;
	bool inspected;
	bool was_lock; /* then; a runtime with too many locks may forget */
	bool poll_checked;
	bool polls_listener;
	struct wait_cause cause;
	remote_addr pool; /* that its frames show it to be asking for a connection, or 0 */
	unsigned int needed_at_sweep;
	/* With CAUSE_BEGAN_LATER: when it was first seen, and the time counted since. */
	uint64_t began_at;
	unsigned int began_at_sweep;
	uint64_t certain_ns;
};

/* A thread's latest sample of its own running or blocking. */
struct recent_stack {
	struct stack *stack;
	uint64_t time;
	uint32_t wait; /* 0 if it was running */
};

/* The times are counts of sweeps. */
struct line_needs {
	unsigned int has_locks_until;
	unsigned int has_trouble_until;
	uint64_t caused_ns; /* the waiting that its holders have caused since the last sweep */
	bool is_profiled;
};

/* For idle_hangs.c. Each time is 0 unless its condition has held at every sweep since. */
struct idle_hangs {
	uint64_t quiet_since;
	uint64_t polling_since;
	uint64_t unaccepted_since;
	uint64_t counted_at; /* when the next two were */
	uint64_t running_ns;
	uint64_t blocks;
	bool serves; /* it has had a listener, or a connection from one */
	unsigned int unaccepted;
	unsigned int port;
};

struct resolver {
	pid_t pid;
	uint64_t start_ns;
	struct binary_cache *binaries;
	struct node *node;
	struct walk_budget *walks;
	bool skips;
	bool is_in_pod; /* whether or not its names are known */
	bool open_tried;
	struct runtime_context context; /* its process is NULL if it cannot be read */
	struct runtime native;
	struct runtime managed;
	struct runtime_config config;
	char *runtime_problem;			     /* a sentence for `limits` */
	const struct unread_runtime *unread_runtime; /* NULL if it has a managed one */
	unsigned int searched_changes; /* of the address space, at the last search for a runtime */
	struct process_facts facts;
	double throttled_so_far;
	cpu_set_t busy_cpus;

	unsigned int sweeps;
	bool has_timeline;
	struct line_needs line_needs;
	GHashTable *known_waits;    /* struct known_wait, by thread and wait */
	GHashTable *running_stacks; /* the latest struct stack, by thread */
	GHashTable *recent_stacks;  /* struct recent_stack, by thread */
	GHashTable
		*fallback_stacks; /* the same, by thread and cause: for time that has no sample */
	GHashTable *lossy_stacks; /* hashes of the releases known to lack their culprit */
	GHashTable *
		refined_holds; /* enum activity, by the hash of the release: for unsampled blocks */
	GHashTable *lasting_waits; /* by thread */
	uint64_t examined_at;	   /* when the latest of them was added */
	struct idle_hangs idle_hangs;
	struct task_poll *task_poll;
	struct heap_watch *heap;
	struct serving *serving;
	struct line_search *lines;
	struct line_requests requests;	  /* of the latest job */
	struct resolved_events *resolved; /* being gathered */
};

/* In identify.c. Opens the process, and looks for a runtime until it finds one. */
void resolver_identify(struct resolver *resolver, const struct raw_events *raw);
/* Begins a stage of a job, which may read this many stacks. One that runs out spoils no other. */
void allow_reads(const struct resolver *resolver, uint64_t stacks);
void resolver_report_facts(struct resolver *resolver, const struct raw_events *raw);

/* In line_effort.c. Call before naming any stack of the raw events. */
void note_line_needs(struct resolver *resolver, const struct raw_events *raw);
/* For a thread in `wait`, or with NULL for one that runs. */
enum line_effort line_effort_for(struct resolver *resolver, const struct wait_cause *wait);
/* True if the wait's stack was named without lines that it would now get. */
bool is_owed_lines(struct resolver *resolver, const struct known_wait *known,
		   const struct wait_cause *cause);

/* In questions.c: each asks the managed runtime, then the native one. */
struct stack *ask_stack(struct resolver *resolver, const struct thread_view *thread,
			enum line_effort effort);
struct wait_meaning ask_meaning(struct resolver *resolver, const struct wait_cause *cause);
enum activity ask_activity(struct resolver *resolver, const struct thread_view *holder,
			   const struct stack *stack, enum activity activity);
struct holder ask_holder(struct resolver *resolver, const struct wait_cause *cause);
void ask_name(struct resolver *resolver, thread_id id, const struct thread_view *thread);
void show_waiter(struct resolver *resolver, const struct thread_view *waiter,
		 const struct stack *stack);

/* In heap.c. */
struct heap_watch *heap_watch_new(struct walk_budget *budget);
void heap_watch_free(struct heap_watch *watch);
/* Takes the counters from which the first sums start. */
void start_heap_watch(struct resolver *resolver);
void note_collecting_sample(struct resolver *resolver, thread_id thread, const struct stack *stack);
void note_collecting_ticks(struct resolver *resolver, const struct raw_counter *counter);
/* Sets the facts about memory. Call at each sweep, after its ticks. */
void poll_heap(struct resolver *resolver, const struct raw_events *raw);

/* In serving.c. */
struct serving *serving_new(void);
void serving_free(struct serving *serving);
/* True once any of its frames has been a server's or a pool's. */
bool is_server(const struct resolver *resolver);
/* Sets the facts about servers, and blames the pools' holders. Call after a sweep's kernel
 * counters. */
void survey_servers(struct resolver *resolver, const struct raw_events *raw);

/* In lasting_waits.c. */
GHashTable *lasting_waits_new(void);
/* Sets the facts' `lasting_waits`. Call once a sweep has all its thread states. */
void list_lasting_waits(struct resolver *resolver, const struct raw_events *raw);

/* In idle_hangs.c. Adds to that list, so call it next. */
void list_idle_hangs(struct resolver *resolver, const struct raw_events *raw);
void note_unaccepted_clients(const struct resolver *resolver, const struct raw_events *raw,
			     struct process_facts *facts);

/* In request_states.c. Takes in a thread's stack. With a `waiter`, returns the pool that it asks,
 * or 0. */
remote_addr note_request_state(struct resolver *resolver, thread_id thread,
			       const struct thread_view *waiter, const struct stack *stack);

/* In sampled_splits.c. As ask_meaning, but by the wait's frames or, with none, by others like it.
 */
struct wait_meaning meaning_at(struct resolver *resolver, thread_id thread,
			       const struct wait_cause *cause, const struct stack *stack,
			       remote_addr pool);
void learn_split(struct resolver *resolver, const struct raw_counter *counter);
/* True if the kind of this thread's waits of this cause needs a look at its frames. */
bool is_split_in_doubt(struct resolver *resolver, const struct raw_thread_state *raw_state);
/* Adds a wait that has no stack to the resolved events, in parts. False if its sampled split is
 * unknown. */
bool split_wait(struct resolver *resolver, const struct wait_cause *cause,
		const struct timed_wait *wait);

/* In spans.c. */
void read_span(struct resolver *resolver, const struct span_event *event);

/* In lines.c. */
void read_lines(struct resolver *resolver, const struct raw_events *raw);

/* In resolver.c. */
struct thread_view view_of_sample(const struct sample *sample);
struct known_wait *find_known_wait(const struct resolver *resolver, thread_id thread,
				   uint32_t wait);
struct known_wait *add_known_wait(struct resolver *resolver, thread_id thread, uint32_t wait);
/* Sets `of`, but for its weight. */
struct wait_meaning explain_counter(struct resolver *resolver, const struct counter_key *key,
				    struct attribution *of);
void use_fallback_stack(const struct resolver *resolver, const struct counter_key *key,
			struct attribution *of);

/* In task_poll.c. */
struct task_poll *task_poll_new(void);
void task_poll_free(struct task_poll *call);
void poll_tasks(struct resolver *resolver);
/* Adds their time since the last sweep, and a thread state for each. */
void report_tasks(struct resolver *resolver, const struct raw_events *raw);

/* In sweep.c. Adds a thread state for each raw thread state. */
void read_sweep(struct resolver *resolver, const struct raw_events *raw);
/* Reads a blocked thread's stack, if the sweep left it out, and renews its thread state. */
void look_closer(struct resolver *resolver, const struct raw_events *raw,
		 const struct raw_thread_state *raw_state, struct thread_state *state);
