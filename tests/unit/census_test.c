#include "heap/walk_budget.h"
#include "model/heap_census.h"
#include "testing.h"

static struct census *census_at(double time, uint64_t runs)
{
	struct census *census = scoped(census_new(), census_unref);

	census->started_at = census->ended_at = time;
	census->runs = runs;
	return census;
}

static void add_class(struct census *census, const char *name, uint64_t objects, uint64_t old)
{
	census_add_class(census, name,
			 &(struct class_count){{objects, old}, {40 * objects, 40 * old}});
}

static void add_array(struct census *census, remote_addr address, uint64_t size)
{
	g_hash_table_insert(
		census->collections, NUMBER_KEY(address),
		g_memdup2(&(struct collection){address, "Array", size,
					       .seen_at = census->started_at, .element = {1, 48}},
			  sizeof(struct collection)));
}

static const char *grown_classes(uint64_t runs)
{
	struct census *first = census_at(0, 0), *latest = census_at(10, runs);
	const char *text = "";

	add_class(first, "String", 1000, 1000);
	add_class(first, "Order", 100, 100);
	add_class(latest, "String", 90000, 1000);
	add_class(latest, "Order", 2100, 2000);
	add_class(latest, "Order", 3000, 3000);

	const struct heap_survey *survey =
		scoped(heap_survey_new(first, latest, 2), heap_survey_unref);

	for_each_element(const struct class_row, row, survey->grown)
		text = text_of("%s%s+%d ", text, row->name, (int)row->more_objects);
	return text;
}

TEST(after_enough_collections_young_objects_are_garbage)
{
	assert_text(grown_classes(1), "String+89000 Order+5000 ");
	assert_text(grown_classes(20), "Order+4900 ");
}

TEST(the_fastest_collection_is_neither_the_largest_nor_one_that_was_emptied)
{
	const uint64_t sizes[3][3] = {{900000, 100, 5000}, {900010, 600, 100}, {900020, 1100, 900}};
	struct census *census = NULL;

	for (int walk = 0; walk < 3; walk++) {
		struct census *previous = census;

		census = census_at(5 * walk, 0);
		for (int array = 0; array < 3; array++)
			add_array(census, 0x100 + array, sizes[walk][array]);
		census_follow(census, previous);
	}
	assert_int_equal(census_fastest(census)->address, 0x101);
	assert_near(collection_rate(census_fastest(census)), 100);
}

TEST(a_collection_holds_what_it_gains_until_it_levels_off)
{
	const uint64_t sizes[4][2] = {{100, 100}, {100, 3100}, {700, 3100}, {700, 3100}};
	struct census *first = NULL, *census = NULL;

	for (int walk = 0; walk < 4; walk++) {
		struct census *previous = census;

		census = census_at(2 * walk, 0);
		first = first ?: census;
		add_array(census, 0x100, sizes[walk][0]);
		add_array(census, 0x200, sizes[walk][1]);
		census_follow(census, previous);
	}

	const struct heap_survey *survey =
		scoped(heap_survey_new(first, census, 4), heap_survey_unref);

	assert_near(survey->held.bytes, 100 * 48);
	assert_near(survey->levelled.objects, 500);
}

TEST(walks_share_the_budget_and_pay_back_an_overdraft)
{
	struct walk_budget *budget = scoped(walk_budget_new(PROBE_AUTO), walk_budget_free);

	walk_budget_join(budget);
	walk_budget_join(budget);
	assert_near(walk_budget_share(budget, false, 1000), 0.025);
	walk_budget_leave(budget);
	walk_budget_spend(budget, 0.07);
	assert_near(walk_budget_share(budget, false, 1005), 0);
	assert_near(walk_budget_share(budget, false, 1020), 0.02);
	assert_near(walk_budget_share(budget, true, 1021), 0.32);
}
