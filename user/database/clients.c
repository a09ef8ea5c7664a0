#include "database/clients.h"

#include "symbols/loads.h"

/* In the MYSQL of MySQL's client library and of MariaDB's. */
#define MYSQL_DESCRIPTOR 40
#define PQTRANS_INTRANS 2

static int int_at(const struct process *process, remote_addr connection, int offset)
{
	int value;

	return offset > 0 && process_read(process, connection + offset, &value, sizeof(value))
		       ? value
		       : -1;
}

/* A PGconn differs in nearly every libpq, but its accessors show where its fields are. */
static int read_field(const struct process *process, const struct address_space *space,
		      remote_addr connection, const char *accessor, int checked_first)
{
	return int_at(
		process, connection,
		field_read_by(process, address_space_function(space, accessor), checked_first));
}

struct database_client read_pgconn(const struct process *process, const struct address_space *space,
				   remote_addr connection)
{
	return (struct database_client){
		read_field(process, space, connection, "PQsocket", 0),
		MAX(read_field(process, space, connection, "PQbackendPID", 1), 0),
		read_field(process, space, connection, "PQtransactionStatus", 2) ==
			PQTRANS_INTRANS};
}

struct database_client read_mysql(const struct process *process, remote_addr connection)
{
	return (struct database_client){.descriptor =
						int_at(process, connection, MYSQL_DESCRIPTOR)};
}
