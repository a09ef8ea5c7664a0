/* Makes the reports that the options ask for, writes them, and gives the exit status. */
#pragma once

#include "cli/output_options.h"
#include "engine/profile.h"

/* What the exit status depends on. */
struct outcome {
	enum severity worst;
	bool is_unsure;
	bool had_no_process;
};

struct delivery {
	const struct output_options *options;
	GPtrArray *reports; /* a GString for each output, once they are made */
	struct outcome outcome;

	/* For a profile to fill. Each is NULL unless a format needs it. */
	struct timeline *timeline;
	struct recorder *recorder;

	GString *recording;
	size_t saved_bytes; /* the part of that which the files have */
	GPtrArray *files;   /* for each output, a struct growing_file or NULL */
};

/* Says now whether writing will work later, and changes no file. Clear it whatever it returns. */
bool delivery_init(struct delivery *delivery, const struct output_options *options, GError **error);
void delivery_clear(struct delivery *delivery);

/* Unless a daemon makes the reports, which then come whole. It too changes no file. */
void delivery_prepare_profile(struct delivery *delivery);

bool delivery_has_standard_output(const struct delivery *delivery);
bool delivery_has_colour(const struct delivery *delivery);

/* Call after each interval, so that even a run that is killed leaves its recording. */
void delivery_save_progress(struct delivery *delivery);

void delivery_make_reports(struct delivery *delivery, const struct profile *profile);

/*
 * Writes every report that it can, and complains of the rest. Standard output comes last, since its
 * reader may never read. Before that it unblocks the signals that `signals`, a signalfd or -1, has.
 */
bool deliver(struct delivery *delivery, int signals);

int delivery_exit_status(const struct delivery *delivery);
