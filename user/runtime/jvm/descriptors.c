#include "runtime/jvm/descriptors.h"

#include "runtime/jvm/borrowers.h"

#define MAX_DEPTH (2 * MAX_WRAPPERS)

static const struct class_path DRIVERS[] = {
	{"org.postgresql.jdbc.PgConnection", "queryExecutor.pgStream.connection"},
	{"org.mariadb.jdbc.Connection", "client.socket"},
	{"org.mariadb.jdbc.MariaDbConnection", "protocol.socket"},
	{"com.mysql.cj.jdbc.ConnectionImpl", "session.protocol.socketConnection.mysqlSocket"},
	{0},
};

/* Each leads one step nearer to a FileDescriptor. */
static const struct class_path OWNERS[] = {
	{"sun.security.ssl.BaseSSLSocketImpl", "self.impl.delegate.fd self.impl.fd"},
	{"java.net.Socket", "impl.delegate.fd impl.fd"},
	{"java.nio.channels.FileLock", "channel.fd"},
	{"org.apache.tomcat.util.net.SocketWrapperBase", "socket.sc.fd"},
	{0},
};

static void follow(struct jvm_objects *objects, remote_addr object, GArray *descriptors)
{
	struct thread_descriptor found = {0};

	for (int depth = 0; object && depth < MAX_DEPTH; depth++) {
		const struct class_path *driver = jvm_class_row(objects, object, DRIVERS);
		const struct class_path *row = driver ?: jvm_class_row(objects, object, OWNERS);

		if (depth && jvm_is_a(objects, object, "java.io.FileDescriptor")) {
			found.descriptor = (int)jvm_int_at(objects, object, "fd");
			if (found.descriptor > 0)
				g_array_append_val(descriptors, found);
			return;
		}
		if (driver) {
			found.is_database = true;
			found.backend = jvm_int_at(objects, object, "queryExecutor.cancelPid");
		}
		found.is_borrowed |= !row;
		object = row ? jvm_object_at(objects, object, row->path)
			     : jvm_unwrap(objects, object);
	}
}

void jvm_list_descriptors(struct jvm_objects *objects, remote_addr thread, remote_addr sp,
			  GArray *descriptors)
{
	uint64_t epoch = jvm_heap_epoch(objects->vm);
	g_autoptr(GArray) references = jvm_stack_references(objects->vm, thread, sp);
	guint before = descriptors->len;

	for_each_element(const remote_addr, object, references)
		follow(objects, *object, descriptors);
	if (!epoch || epoch != jvm_heap_epoch(objects->vm))
		g_array_set_size(descriptors, before);
}
