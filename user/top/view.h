/* What `waitwho top` has on its screen. */
#pragma once

#include "top/rows.h"

struct top_view {
	const char *title;
	json_t *overview; /* NULL until there is one */
	char *outage;	  /* why that is out of date, or NULL */
	char *message;	  /* until the next key, or NULL */
	bool is_paused;

	enum sort_key sort_key;
	GString *filter;
	bool is_filtering;
	GArray *rows; /* struct row */
	/* Until the user moves it, it is on the first row. Then it stays with its finding or
	 * process. */
	int selected;
	bool has_moved;
	int first_row;

	char *details; /* the text that is shown in place of the rows, or NULL */
	int first_detail;
};

/* Call after a change to the overview, the order, the filter or the screen's size. */
void view_update_rows(struct top_view *view);

/* NULL if there is no row to select. */
const struct row *view_selection(const struct top_view *view);

/* Moves the selection, or scrolls the details. */
void view_move(struct top_view *view, int steps);
int view_page_steps(void);

void view_draw(struct top_view *view);
