/*
 * A writer waits for a rwlock whose readers overlap, so that it is never free.
 *
 *   heap      the lock is a member of an object on the heap, and helpers take and release it
 *   deadlock  the only reader wants a mutex that the writer has
 *   healthy   the readers leave gaps
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "workload.h"

struct atlas {
	long tiles[40];
	pthread_rwlock_t lock;
};

static pthread_rwlock_t map_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t style_lock = PTHREAD_MUTEX_INITIALIZER;
static struct atlas *atlas;
static atomic_int reads_begun;
static atomic_bool has_style;

static NAMED void atlas_rdlock(struct atlas *one)
{
	pthread_rwlock_rdlock(&one->lock);
}

static NAMED void atlas_unlock(struct atlas *one)
{
	pthread_rwlock_unlock(&one->lock);
}

/* However the threads are delayed, none leaves before another has come in. */
static NAMED void paint(void)
{
	int turn = ++reads_begun;

	while (has_word("deadlock") && !has_style)
		sleep_for(0.005);
	if (has_word("deadlock"))
		pthread_mutex_lock(&style_lock);
	do
		sleep_for(has_word("healthy") ? 0.001 : 0.03);
	while (reads_begun == turn && !has_word("healthy"));
}

static NAMED void draw_tile(void)
{
	pthread_rwlock_rdlock(&map_lock);
	paint();
	pthread_rwlock_unlock(&map_lock);
	KEEP_FRAME();
}

static NAMED void draw_from_atlas(struct atlas *one)
{
	atlas_rdlock(one);
	paint();
	atlas_unlock(one);
	KEEP_FRAME();
}

static void render(void)
{
	for (;;) {
		if (atlas)
			draw_from_atlas(atlas);
		else
			draw_tile();
		sleep_for(has_word("healthy") ? 0.2 : 0.001);
	}
}

/* It is in a function that reads, but has yet to take the lock. */
static NAMED void draw_later(void)
{
	sleep_for(3600);
	pthread_rwlock_rdlock(&map_lock);
	paint();
	pthread_rwlock_unlock(&map_lock);
	KEEP_FRAME();
}

static NAMED void change_style(void)
{
	pthread_rwlock_t *lock = atlas ? &atlas->lock : &map_lock;

	pthread_mutex_lock(&style_lock);
	has_style = true;
	for (;;) {
		pthread_rwlock_wrlock(lock);
		pthread_rwlock_unlock(lock);
		sleep_for(0.2);
	}
}

int main(int argc, char **argv)
{
	workload_init(argc, argv, "heap deadlock healthy");
	if (has_word("heap")) {
		atlas = calloc(1, sizeof(*atlas));
		require(atlas && !pthread_rwlock_init(&atlas->lock, NULL), "atlas");
	}
	spawn_many("render", has_word("deadlock") ? 1 : 3, render);
	spawn("later", draw_later);
	while (!reads_begun)
		sleep_for(0.005);
	spawn("styler", change_style);
	workload_hang(&map_lock);
}
