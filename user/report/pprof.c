/* Gzipped pprof, shaped like Go's block and mutex profiles. */
#include "report/report.h"

#include <math.h>
#include <zlib.h>

#include "base/words.h"
#include "pprof.pb-c.h"

#define THE_MAPPING 1
/* Added to zlib's window bits, it asks for a gzip header. */
#define GZIP_WRAPPER 16

/* A list of messages or strings, each of which is added once and then known by its number. */
struct table {
	GPtrArray *items;
	GHashTable *numbers; /* counted from 1 */
};

struct builder {
	struct table strings;
	struct table functions;
	struct table locations;
	GPtrArray *samples;
	GPtrArray *memory;
	GArray *comments; /* int64_t */
};

static struct table table_new(GHashFunc hash, GEqualFunc equal)
{
	return (struct table){g_ptr_array_new(), g_hash_table_new(hash, equal)};
}

static void table_clear(struct table *table)
{
	g_ptr_array_unref(table->items);
	g_hash_table_unref(table->numbers);
}

static uint64_t table_find(const struct table *table, const void *key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(table->numbers, key));
}

static uint64_t table_add(struct table *table, void *key, void *item)
{
	g_ptr_array_add(table->items, item);
	g_hash_table_insert(table->numbers, key, NUMBER_KEY(table->items->len));
	return table->items->len;
}

static void *keep(struct builder *builder, void *memory)
{
	g_ptr_array_add(builder->memory, memory);
	return memory;
}

#define KEEP_COPY(builder, object) keep(builder, g_memdup2(&(object), sizeof(object)))

/* pprof prints names to a terminal as they are. */
static int64_t string_index(struct builder *builder, const char *text)
{
	return (int64_t)(table_find(&builder->strings, text)
				 ?: table_add(&builder->strings, (char *)text,
					      keep(builder, words_printable(text)))) -
	       1;
}

static uint64_t function_id(struct builder *builder, const struct frame *frame)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = builder->functions.items->len + 1;
	function.name = string_index(builder, keep(builder, frame_label(frame)));
	function.filename = string_index(builder, frame->path ?: "");

	void *key = pair_key(function.name, function.filename);

	return table_find(&builder->functions, key)
		       ?: table_add(&builder->functions, key, KEEP_COPY(builder, function));
}

/* Grafana Alloy tells locations apart by address alone, and compares them between scrapes. */
static uint64_t address_of(const struct frame *frame)
{
	g_autofree char *label = frame_label(frame);
	uint64_t hash = hash_mix(0, frame->line);

	for (const char *letter = label; *letter; letter++)
		hash = hash_mix(hash, (uint8_t)*letter);
	for (const char *letter = frame->path ?: ""; *letter; letter++)
		hash = hash_mix(hash, 0x100 | (uint8_t)*letter);
	/* Some readers keep it in a signed number. */
	return hash >> 1 | 1;
}

static uint64_t location_id(struct builder *builder, const struct frame *frame)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	line.function_id = function_id(builder, frame);
	line.line = frame->line;

	void *key = pair_key(line.function_id, frame->line);
	uint64_t known = table_find(&builder->locations, key);

	if (known)
		return known;
	location.id = builder->locations.items->len + 1;
	location.mapping_id = THE_MAPPING;
	location.address = address_of(frame);
	location.n_line = 1;
	location.line = keep(builder, g_new(Pprof__Line *, 1));
	location.line[0] = KEEP_COPY(builder, line);
	return table_add(&builder->locations, key, KEEP_COPY(builder, location));
}

static Pprof__Label *label(struct builder *builder, const char *key, const char *value)
{
	Pprof__Label made = PPROF__LABEL__INIT;

	made.key = string_index(builder, key);
	made.str = string_index(builder, value);
	return KEEP_COPY(builder, made);
}

static void add_sample(struct builder *builder, const struct wait_sample *from)
{
	g_autoptr(GPtrArray) frames = sample_frames(from);
	const int64_t values[] = {llround(from->waits), llround(from->seconds * NS_PER_SECOND)};
	const struct container *container = from->labels.container;
	/* Prefixed, since a scraper adds labels of its own. */
	Pprof__Label *const labels[] = {
		label(builder, "kind", wait_kind_name(from->kind)),
		label(builder, "workload_process", from->labels.process),
		label(builder, "workload_runtime", from->labels.runtime),
		container ? label(builder, "workload_namespace", container->namespace) : NULL,
		container ? label(builder, "workload_pod", container->pod) : NULL,
		container ? label(builder, "workload_container", container->name) : NULL,
	};
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	sample.n_value = G_N_ELEMENTS(values);
	sample.value = KEEP_COPY(builder, values);
	while (sample.n_label < G_N_ELEMENTS(labels) && labels[sample.n_label])
		sample.n_label++;
	sample.label = KEEP_COPY(builder, labels);
	sample.n_location_id = frames->len;
	sample.location_id = keep(builder, g_new(uint64_t, sample.n_location_id));
	for (size_t i = 0; i < sample.n_location_id; i++)
		sample.location_id[i] = location_id(builder, frames->pdata[i]);
	g_ptr_array_add(builder->samples, KEEP_COPY(builder, sample));
}

static Pprof__ValueType *value_type(struct builder *builder, const char *type, const char *unit)
{
	Pprof__ValueType made = PPROF__VALUE_TYPE__INIT;

	made.type = string_index(builder, type);
	made.unit = string_index(builder, unit);
	return KEEP_COPY(builder, made);
}

static void append_gzipped(GString *out, const Pprof__Profile *profile)
{
	g_autofree uint8_t *packed = g_malloc(pprof__profile__get_packed_size(profile));
	z_stream stream = {.next_in = packed, .avail_in = pprof__profile__pack(profile, packed)};
	size_t start = out->len;

	deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER, MAX_MEM_LEVEL,
		     Z_DEFAULT_STRATEGY);
	stream.avail_out = deflateBound(&stream, stream.avail_in);
	stream.next_out = (uint8_t *)g_string_set_size(out, start + stream.avail_out)->str + start;
	deflate(&stream, Z_FINISH);
	g_string_truncate(out, start + stream.total_out);
	deflateEnd(&stream);
}

static void write_profile(struct builder *builder, double seconds, int64_t ended_at, GString *out)
{
	Pprof__ValueType *types[] = {value_type(builder, "contentions", "count"),
				     value_type(builder, "delay", "nanoseconds")};
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *mappings[] = {&mapping};
	Pprof__Profile profile = PPROF__PROFILE__INIT;

	/* It tells readers that all is named already, so that they look for no binary. */
	mapping.id = THE_MAPPING;
	mapping.has_functions = mapping.has_filenames = true;
	mapping.has_line_numbers = mapping.has_inline_frames = true;
	profile.n_mapping = G_N_ELEMENTS(mappings);
	profile.mapping = mappings;
	profile.n_sample_type = G_N_ELEMENTS(types);
	profile.sample_type = types;
	profile.period_type = types[0];
	profile.period = 1;
	profile.duration_nanos = llround(seconds * NS_PER_SECOND);
	profile.time_nanos = ended_at * 1000 - profile.duration_nanos;
	profile.n_sample = builder->samples->len;
	profile.sample = (void *)builder->samples->pdata;
	profile.n_location = builder->locations.items->len;
	profile.location = (void *)builder->locations.items->pdata;
	profile.n_function = builder->functions.items->len;
	profile.function = (void *)builder->functions.items->pdata;
	profile.n_comment = builder->comments->len;
	profile.comment = (void *)builder->comments->data;
	profile.n_string_table = builder->strings.items->len;
	profile.string_table = (void *)builder->strings.items->pdata;
	append_gzipped(out, &profile);
}

static void add_comment(struct builder *builder, const char *key, const char *value)
{
	*(int64_t *)array_add(builder->comments) =
		string_index(builder, keep(builder, g_strjoin(": ", key, value, NULL)));
}

static void write_pprof(const GArray *samples, double seconds, int64_t ended_at,
			const struct judgement *judgement, GString *out)
{
	struct builder builder = {table_new(g_str_hash, g_str_equal),
				  table_new(NULL, NULL),
				  table_new(NULL, NULL),
				  g_ptr_array_new(),
				  g_ptr_array_new_with_free_func(g_free),
				  array_new(sizeof(int64_t), NULL)};

	/* The format wants it first. */
	string_index(&builder, "");
	if (judgement) {
		add_comment(&builder, "verdict", verdict_name(judgement->verdict));
		for_each_pointer(const char, reason, judgement->reasons)
			add_comment(&builder, "unsure_because", reason);
	}
	for_each_element(const struct wait_sample, sample, samples)
		add_sample(&builder, sample);
	write_profile(&builder, seconds, ended_at, out);
	table_clear(&builder.strings);
	table_clear(&builder.functions);
	table_clear(&builder.locations);
	g_ptr_array_unref(builder.samples);
	g_ptr_array_unref(builder.memory);
	g_array_unref(builder.comments);
}

void write_pprof_report(const struct report *report, GString *out)
{
	g_autoptr(GArray) samples = samples_of(report->snapshot, report->view);

	write_pprof(samples, report->snapshot->duration_seconds, report->snapshot->ended_at,
		    &report->verdicts->whole, out);
}

void write_cumulative_pprof(const GArray *samples, GString *out)
{
	write_pprof(samples, 0, g_get_real_time(), NULL, out);
}
