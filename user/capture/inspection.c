#include "capture/inspection.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#define MAX_LISTED_THREADS 32768
/* The kernel fills this much at a time. */
#define BYTES_PER_READ 32768

struct inspection {
	GMutex lock;
	int threads, open_files;
	struct thread_query *query; /* NULL once it is closed */
};

struct inspection *inspection_new(int threads, int open_files, struct thread_query *query)
{
	struct inspection *inspection = g_atomic_rc_box_new(struct inspection);

	*inspection = (struct inspection){.threads = threads, open_files, query};
	g_mutex_init(&inspection->lock);
	return inspection;
}

struct inspection *inspection_ref(struct inspection *inspection)
{
	return g_atomic_rc_box_acquire(inspection);
}

static void inspection_clear(void *inspection)
{
	g_mutex_clear(&((struct inspection *)inspection)->lock);
}

void inspection_unref(struct inspection *inspection)
{
	g_atomic_rc_box_release_full(inspection, inspection_clear);
}

void inspection_close(struct inspection *inspection)
{
	g_mutex_lock(&inspection->lock);
	inspection->query = NULL;
	g_mutex_unlock(&inspection->lock);
}

/* A read may end in the middle of a row. */
static void read_rows(int link, GArray *rows, guint most)
{
	auto_close int iterator = bpf_iter_create(link);
	size_t row_size = g_array_get_element_size(rows), filled = 0;

	while (iterator >= 0 && filled / row_size < most) {
		g_array_set_size(rows, (filled + BYTES_PER_READ) / row_size + 1);

		ssize_t size = read(iterator, rows->data + filled, BYTES_PER_READ);

		if (size > 0)
			filled += (size_t)size;
		else if (!size || (errno != EAGAIN && errno != EINTR))
			break;
	}
	g_array_set_size(rows, MIN(filled / row_size, most));
}

GArray *inspect_threads(struct inspection *inspection, struct thread_query query)
{
	GArray *threads = g_array_new(false, false, sizeof(struct raw_thread_state));

	g_mutex_lock(&inspection->lock);
	if (inspection->query) {
		*inspection->query = query;
		read_rows(inspection->threads, threads, MAX_LISTED_THREADS);
	}
	g_mutex_unlock(&inspection->lock);
	return threads;
}

GArray *inspect_open_files(struct inspection *inspection)
{
	GArray *files = g_array_new(false, false, sizeof(struct open_file));

	g_mutex_lock(&inspection->lock);
	if (inspection->query)
		read_rows(inspection->open_files, files, MAX_OPEN_FILES);
	g_mutex_unlock(&inspection->lock);
	return files;
}
