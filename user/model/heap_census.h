/* What one walk of a heap counted, and the survey that compares walks. Only names and counts. */
#pragma once

#include "base/base.h"

enum age_group {
	AGE_ANY, /* garbage that has yet to be swept included */
	AGE_OLD, /* has survived several collections */
	AGE_GROUP_COUNT,
};

struct class_count {
	uint64_t objects[AGE_GROUP_COUNT];
	uint64_t bytes[AGE_GROUP_COUNT]; /* their slots, and the contents of strings and collections
					  */
};

struct weight {
	double objects, bytes;
};

#define INTERNAL_ARRAY "internal Array"

/* A large Array, Hash, Set or String. */
struct collection {
	remote_addr address;
	const char *type; /* static */
	uint64_t size;
	double seen_at;

	/* census_follow sets the rest. */
	uint64_t first_size;
	double first_seen_at;
	unsigned int times_seen;
	uint64_t previous_size;
	double previous_seen_at;
	double recent_per_second; /* over two gaps between walks, since elements may come in bursts
				   */

	struct weight element; /* 0 unless it was weighed */
};

/* What a walk learned of the collection that it was asked about. Each may be NULL. */
struct collection_names {
	remote_addr address;
	char *owner;	     /* "Cache::ENTRIES", "Cache.@entries" */
	char *element_class; /* of an Array's last element */
};

struct census {
	double started_at, ended_at;
	uint64_t runs;		 /* of the collector, so far */
	GHashTable *classes;	 /* struct class_count, by name */
	GHashTable *collections; /* struct collection, by address */
	struct collection_names names;
};

struct census *census_new(void);
struct census *census_ref(struct census *census);
void census_unref(struct census *census);
void census_add_class(struct census *census, const char *name, const struct class_count *count);

/* Carries over what the walk before knew of the same collections. That may be NULL. */
void census_follow(struct census *census, const struct census *previous);

/* The few that have gained most elements since they were first seen, to be weighed. */
GPtrArray *census_gainers(const struct census *census);

/* The one whose new elements weigh most, or NULL. */
const struct collection *census_fastest(const struct census *census);

struct class_row {
	char *name;
	uint64_t objects;
	int64_t more_objects; /* than at the first walk, like the next */
	int64_t more_bytes;
};

/* Immutable. */
struct heap_survey {
	unsigned int walks;
	double seconds;	     /* from the first walk to the latest */
	double walk_seconds; /* that the latest took, on the clock */
	uint64_t objects;
	GArray *largest;   /* struct class_row, the most numerous first */
	GArray *grown;	   /* the same, by the bytes that they gained */
	double more_bytes; /* of all classes */
	/* Gained each second: by collections that keep growing, and by those that have stopped. */
	struct weight held, levelled;
	struct collection fastest; /* its type is NULL if none grew */
	struct collection_names names;
};

struct heap_survey *heap_survey_new(const struct census *first, const struct census *latest,
				    unsigned int walks);
struct heap_survey *heap_survey_new_empty(void);
/* These accept NULL. Any thread may call them. */
struct heap_survey *heap_survey_ref(struct heap_survey *survey);
void heap_survey_unref(struct heap_survey *survey);

/* The elements that it gained each second since it was first seen; 0 if it is no collection. */
double collection_rate(const struct collection *collection);
