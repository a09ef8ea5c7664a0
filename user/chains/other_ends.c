#include "chains/other_ends.h"

#include <string.h>

#include "process/status.h"
#include "process/tcp_table.h"

/* Of one CPU, and the most that can be saved up. */
static const double PROFILE_SHARE = 0.05, DAEMON_SHARE = 0.002, MAX_SAVED_SECONDS = 0.1;
/* The processes of one sweep share a listing. */
static const double LISTING_SECONDS = 0.1;
/* A connection may yet be accepted, and a pipe read. */
static const double UNSETTLED_SECONDS = 10;
static const double UNUSED_SECONDS = 120;
#define MAX_KNOWN 4096
#define MAX_ENDS 256
/* Between the readings of a connection's two ends, as long as one of them waits. */
#define MAX_BYTES_IN_FLIGHT (1U << 20)

struct file_search {
	struct inspection *inspection;
	GArray *listing; /* struct open_file; or NULL */
	double listed_at;
	GHashTable *known; /* struct other_ends */
	double share, saved_seconds, saved_at;
};

static void other_ends_free(void *data)
{
	struct other_ends *found = data;

	g_array_unref(found->ends);
	g_free(found->peer);
	g_free(found);
}

struct file_search *file_search_new(struct inspection *inspection)
{
	struct file_search *search = g_new(struct file_search, 1);

	*search = (struct file_search){
		inspection, .known = g_hash_table_new_full(NULL, NULL, NULL, other_ends_free),
		.saved_seconds = MAX_SAVED_SECONDS, .saved_at = monotonic_seconds()};
	return search;
}

void file_search_free(struct file_search *search)
{
	g_clear_pointer(&search->listing, g_array_unref);
	g_hash_table_unref(search->known);
	g_free(search);
}

void file_search_set_pace(struct file_search *search, bool is_profiled)
{
	search->share = is_profiled ? PROFILE_SHARE : DAEMON_SHARE;
}

bool is_still_open(struct file_end *end)
{
	uint64_t inode = descriptor_inode(end->pid, end->descriptor);

	end->inode = end->inode ?: inode;
	return inode && inode == end->inode;
}

static bool is_near(uint32_t a, uint32_t b)
{
	return a - b + MAX_BYTES_IN_FLIGHT < 2 * MAX_BYTES_IN_FLIGHT;
}

/* Addresses and ports change on the way through a NAT. Sequence numbers do not. */
static bool is_same_connection(const struct open_file *own, const struct open_file *other)
{
	if (own->local_port == other->remote_port || own->remote_port == other->local_port)
		return is_near(own->next_to_send, other->next_to_receive) &&
		       is_near(own->next_to_receive, other->next_to_send);
	return own->next_to_send == other->next_to_receive &&
	       own->next_to_receive == other->next_to_send;
}

static bool is_other_end(const struct open_file *own, const struct open_file *other, bool is_output)
{
	if (other->kind != own->kind || other->is_listener)
		return false;
	switch (own->kind) {
	case OPEN_PIPE:
		return other->object == own->object &&
		       (is_output ? other->can_read : other->can_write);
	case OPEN_UNIX:
		return other->object == own->peer;
	case OPEN_TCP:
		return other->object != own->object && own->next_to_receive &&
		       is_same_connection(own, other);
	default:
		return other->object == own->object && other->peer != own->peer;
	}
}

static void add_end(struct other_ends *found, const struct open_file *file)
{
	if (found->ends->len < MAX_ENDS)
		*(struct file_end *)array_add(found->ends) =
			(struct file_end){(pid_t)file->pid, .descriptor = (int)file->descriptor};
}

static char *peer_of(const struct open_file *file)
{
	struct tcp_end end = {.port = file->remote_port};
	struct in_addr ipv4;

	memcpy(&end.address, file->remote_address, sizeof(end.address));
	memcpy(&ipv4, file->remote_address, sizeof(ipv4));
	if (!file->is_ipv6)
		end = tcp_end_of_ipv4(ipv4, file->remote_port);
	return tcp_end_text(&end);
}

static struct other_ends *match(const GArray *listing, const struct open_file *own, bool is_output)
{
	struct other_ends *found = g_new0(struct other_ends, 1);

	found->ends = array_new(sizeof(struct file_end), NULL);
	for_each_element(const struct open_file, other, listing)
		if (is_other_end(own, other, is_output))
			add_end(found, other);
	if (!found->ends->len && own->listener) {
		for_each_element(const struct open_file, other, listing)
			if (other->is_listener && other->listener == own->listener)
				add_end(found, other);
		found->is_unaccepted = found->ends->len > 0;
	}
	found->is_hidden = !found->ends->len && (own->has_other_end || own->peer || own->listener);
	found->is_never_read = own->kind == OPEN_PIPE && !own->was_read;
	found->peer = own->kind == OPEN_TCP ? peer_of(own) : NULL;
	return found;
}

static struct other_ends *search_listing(struct file_search *search, const struct file_query *query,
					 uint64_t inode)
{
	if (!search->listing || monotonic_seconds() > search->listed_at + LISTING_SECONDS) {
		g_clear_pointer(&search->listing, g_array_unref);
		search->listing = inspect_open_files(search->inspection);
		search->listed_at = monotonic_seconds();
	}
	for_each_element(const struct open_file, own, search->listing)
		if ((pid_t)own->pid == query->pid && (int)own->descriptor == query->descriptor &&
		    /* A file system may show other numbers than its inodes have. */
		    (own->inode == inode || own->kind == OPEN_LOCKABLE || own->kind == OPEN_PIPE))
			return match(search->listing, own, query->is_output);
	return NULL;
}

static bool can_afford(struct file_search *search, double now)
{
	search->saved_seconds =
		MIN(search->saved_seconds + (now - search->saved_at) * search->share,
		    MAX_SAVED_SECONDS);
	search->saved_at = now;
	return search->saved_seconds > 0 ||
	       (search->listing && now < search->listed_at + LISTING_SECONDS);
}

static bool is_outdated(const struct other_ends *known, const struct file_query *query, double now)
{
	return now > known->found_at + (query->is_stale	       ? LISTING_SECONDS
					: known->is_unaccepted ? UNSETTLED_SECONDS
							       : G_MAXDOUBLE);
}

struct other_ends *find_other_ends(struct file_search *search, const struct file_query *query)
{
	uint64_t inode = descriptor_inode(query->pid, query->descriptor);
	void *key = NUMBER_KEY(hash_mix(hash_mix(query->pid, inode),
					2 * (uint64_t)query->descriptor + query->is_output));
	struct other_ends *found = g_hash_table_lookup(search->known, key);
	double now = monotonic_seconds();

	if (inode && (!found || is_outdated(found, query, now)) && can_afford(search, now)) {
		double began = thread_cpu_seconds();

		found = search_listing(search, query, inode);
		search->saved_seconds -= thread_cpu_seconds() - began;
		if (!found)
			return NULL;
		if (g_hash_table_size(search->known) >= MAX_KNOWN)
			g_hash_table_remove_all(search->known);
		found->found_at = now;
		g_hash_table_insert(search->known, key, found);
	}
	if (found)
		found->used_at = now;
	return found;
}

static gboolean is_unused(void *key, void *known, void *now)
{
	(void)key;
	return ((struct other_ends *)known)->used_at + UNUSED_SECONDS < *(double *)now;
}

bool file_search_expire(struct file_search *search)
{
	double now = monotonic_seconds();

	if (now > search->listed_at + LISTING_SECONDS)
		g_clear_pointer(&search->listing, g_array_unref);
	g_hash_table_foreach_remove(search->known, is_unused, &now);
	return search->listing || g_hash_table_size(search->known);
}
