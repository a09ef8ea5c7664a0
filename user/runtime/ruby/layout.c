#include "runtime/ruby/layout.h"

#define JMP_BUF_BYTES 200

/*
 * Oldest first. A release is listed only if it differs from the one before.
 * From 2.6 to 3.1, a thread is larger on musl.
 */
static const struct ruby_layout LAYOUTS[] = {
#include "runtime/ruby/layouts/all.inc"
};

static bool parse_release(const char *version, struct ruby_release *out)
{
	g_auto(GStrv) parts = g_strsplit(version, ".", 0);
	guint64 numbers[3];

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (!parts[i] ||
		    !g_ascii_string_to_unsigned(parts[i], 10, 0, UINT16_MAX, &numbers[i], NULL))
			return false;
	*out = (struct ruby_release){numbers[0], numbers[1], numbers[2]};
	return true;
}

GPtrArray *ruby_layouts_for(const char *version)
{
	GPtrArray *layouts = g_ptr_array_new();
	struct ruby_release release;

	if (!parse_release(version, &release))
		return layouts;
	for (size_t i = 0; i < G_N_ELEMENTS(LAYOUTS); i++) {
		const struct ruby_release *since = &LAYOUTS[i].since;

		if (since->major == release.major && since->minor == release.minor)
			g_ptr_array_insert(layouts, since->patch <= release.patch ? 0 : -1,
					   (void *)&LAYOUTS[i]);
	}
	return layouts;
}

/* Moves those of `fields` that lie at `start` or later. The list ends with NULL. */
static void move_fields(uint16_t *const *fields, unsigned int start, unsigned int growth)
{
	for (; *fields; fields++)
		if (**fields && **fields >= start)
			**fields += growth;
}

static void move_root(struct ruby_layout *layout, unsigned int growth)
{
	struct ruby_offsets *shared = &layout->shared;
	uint16_t *const fields[] = {&shared->root_threads,
				    &shared->root_gvl,
				    &shared->root_gvl_owner,
				    &shared->root_gvl_taken,
				    &shared->root_gvl_queue,
				    &shared->root_gvl_queue_length,
				    &shared->root_gvl_conditions[0],
				    &shared->root_gvl_conditions[1],
				    &shared->root_gvl_conditions[2],
				    &shared->root_shares_threads,
				    shared->thread_root ? NULL : &layout->vm_main_thread,
				    NULL};

	/* The GVL's own mutex is its first or second field. */
	shared->gvl_size += growth;
	move_fields(fields, shared->root_gvl + 2 * sizeof(remote_addr), growth);
	/* A Ractor has one more near its start. A VM has one before its threads, or in 2.5 sooner.
	 */
	move_fields(fields,
		    shared->thread_root	     ? 0
		    : shared->root_gvl_taken ? layout->vm_main_thread
					     : shared->root_threads,
		    growth);
}

static void move_thread(struct ruby_layout *layout, const struct libc_layout *libc)
{
	struct ruby_offsets *shared = &layout->shared;
	uint16_t *const fields[] = {&shared->thread_unblock,
				    &shared->thread_locking_mutex,
				    &shared->thread_keeping_mutexes,
				    &layout->thread_root_fiber,
				    &layout->thread_scheduler,
				    &layout->thread_name,
				    &shared->thread_size,
				    NULL};

	move_fields(fields, shared->thread_unblock, libc->mutex_growth);
	/* Later releases have the compiler's own buffer there, or none. */
	if (layout->thread_name - layout->thread_root_fiber > JMP_BUF_BYTES)
		move_fields(fields, layout->thread_name, libc->jmp_buf_growth);
}

struct ruby_layout *ruby_layout_with(const struct ruby_layout *layout,
				     const struct libc_layout *libc)
{
	struct ruby_layout *moved = g_memdup2(layout, sizeof(*layout));

	move_root(moved, libc->mutex_growth);
	move_thread(moved, libc);
	return moved;
}
