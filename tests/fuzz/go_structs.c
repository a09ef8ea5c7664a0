#include "go_structs.h"

#include <inttypes.h>

#define STRUCT(size, ...) go_new_struct_type(size, (const struct go_member[]){__VA_ARGS__, {0}})
#define TYPE(type, ...) STRUCT(sizeof(struct type), __VA_ARGS__)
#define AS(type, member, name, its_type) \
	((struct go_member){name, its_type, offsetof(struct type, member)})
#define PLAIN(type, member) \
	AS(type, member, #member, go_new_plain_type(sizeof(((struct type *)0)->member)))
#define POINTER(type, member, name, element) AS(type, member, name, go_new_pointer_type(element))

static remote_addr inside(const char *name, remote_addr type)
{
	return STRUCT(word_at(type), {name, type, 0});
}

static void add_maker(const char *name, remote_addr type)
{
	go_new_function(name, "&%" PRIx64 " <runtime.newobject | c3", type);
}

static void describe_runtime(bool is_new)
{
	remote_addr word = go_new_plain_type(8), hidden = is_new ? inside("vu", word) : word;
	remote_addr sudog =
		TYPE(sudog, PLAIN(sudog, g), PLAIN(sudog, next), PLAIN(sudog, prev),
		     AS(sudog, elem, "elem", hidden), PLAIN(sudog, ticket), PLAIN(sudog, waitlink),
		     AS(sudog, c, "c", is_new ? inside("maybeTraceablePtr", hidden) : word));
	remote_addr defer = TYPE(defer, PLAIN(defer, sp), PLAIN(defer, fn), PLAIN(defer, link));

	add_maker("runtime.malg",
		  TYPE(g, AS(g, lo, "stack", STRUCT(16, {"lo", word, 0}, {"hi", word, 8})),
		       POINTER(g, panic, "_panic", inside(is_new ? "slotsPtr" : "arg", word)),
		       POINTER(g, defer, "_defer", defer),
		       POINTER(g, m, "m", inside("procid", word)),
		       AS(g, sp, "sched", STRUCT(16, {"sp", word, 0}, {"pc", word, 8})),
		       PLAIN(g, syscallsp), PLAIN(g, syscallpc), PLAIN(g, atomicstatus),
		       PLAIN(g, trackingSeq), PLAIN(g, goid), PLAIN(g, waitsince), PLAIN(g, gopc),
		       PLAIN(g, startpc), POINTER(g, waiting, "waiting", sudog)));
	add_maker("runtime.makechan",
		  TYPE(channel, PLAIN(channel, dataqsiz), PLAIN(channel, elemsize),
		       AS(channel, first, "sendq", inside("first", word))));
}

static void describe_sql(bool is_new)
{
	remote_addr requests = is_new ? inside("s", go_new_plain_type(24)) : go_new_plain_type(8);
	remote_addr pool =
		TYPE(pool, PLAIN(pool, maxOpen), PLAIN(pool, numOpen), PLAIN(pool, freeConn),
		     AS(pool, connRequests, "connRequests", requests));
	remote_addr transaction =
		TYPE(transaction, PLAIN(transaction, dc), PLAIN(transaction, txi));

	add_maker("database/sql.(*DB).conn", TYPE(connection, POINTER(connection, db, "db", pool),
						  PLAIN(connection, ci), PLAIN(connection, inUse)));
	add_maker("database/sql.(*DB).beginDC", transaction);
	add_maker("database/sql.(*DB).Conn", transaction);
	add_maker("database/sql.(*DB).queryDC",
		  TYPE(rows, PLAIN(rows, rowsi), PLAIN(rows, dc), PLAIN(rows, releaseConn),
		       PLAIN(rows, closed)));
}

void go_describe_structs(bool is_new)
{
	describe_runtime(is_new);
	describe_sql(is_new);
	add_maker("net/http.(*conn).readRequest",
		  TYPE(http_response, PLAIN(http_response, wroteHeader),
		       POINTER(http_response, conn, "conn",
			       TYPE(http_connection, PLAIN(http_connection, curReq),
				    PLAIN(http_connection, hijackedv)))));
}
