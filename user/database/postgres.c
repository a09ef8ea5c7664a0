#include "database/postgres.h"

#include <string.h>

/* The same in every version from 13 to 18. */
#define LOCK_TAG_BYTES 16
#define LOCK_TAG_TYPE 14
#define LOCK_HOLDERS 24
#define LOCK_WAITERS 40
#define HOLDER_PROC 8
#define HOLDER_MASK 24
#define HOLDER_LINK 32
#define LINK_NEXT 8
#define STATUS_PID 4
#define STATUS_TRANSACTION_START 24
#define STATUS_STATE_START 40
#define WAIT_CLASS_LOCK 0x03
#define WAIT_CLIENT_READ 0x06000000

#define MAX_LOCK_TYPES 16
/* In either list of one lock. */
#define MAX_SESSIONS 4096
/* Its timestamps count microseconds from the year 2000. */
#define EPOCH_MICROSECONDS (946684800LL * G_USEC_PER_SEC)

/* Offsets into PGPROC. */
struct layout {
	unsigned int pid, awaited_lock, awaited_mode, wait_event;
};

static const struct layout FROM_13 = {52, 96, 112, 684}, FROM_14 = {64, 112, 128, 712},
			   FROM_17 = {60, 112, 128, 712};

/* For each mode from ACCESS SHARE, which is 1, to ACCESS EXCLUSIVE: a bit for each that blocks it.
 */
static const uint32_t CONFLICTS[] = {0, 0x100, 0x180, 0x1e0, 0x1f0, 0x1d8, 0x1f8, 0x1fc, 0x1fe};

static const struct {
	const char *type;
	const char *words;
	bool ends_with_transaction;
} LOCK_TYPES[] = {
	/* A row has no lock of its own: its waiter waits for the transaction that has changed it.
	 */
	{"transactionid", "row lock", true},	    {"tuple", "row lock", false},
	{"relation", "table lock", false},	    {"advisory", "advisory lock", false},
	{"virtualxid", "transaction's lock", true},
};

bool is_postgres_name(const char *executable)
{
	return executable && g_str_has_suffix(executable, "postgres");
}

static remote_addr variable(const struct module *module, const char *name)
{
	const struct symbol *symbol = binary_find_symbol(module->binary, name);

	return symbol ? module->bias + symbol->address : 0;
}

struct postgres postgres_find(const struct address_space *space)
{
	const GArray *modules = address_space_modules(space);

	for_each_element(const struct module, module, modules)
		if (module->binary && is_postgres_name(module->mapping.path))
			return (struct postgres){variable(module, "MyProc"),
						 variable(module, "MyProcPid"),
						 variable(module, "MyProcPort"),
						 variable(module, "MyBEEntry"),
						 variable(module, "MyProcNumber"),
						 variable(module, "LockTimeout"),
						 variable(module, "StatementTimeout"),
						 variable(module, "LockTagTypeNames")};
	return (struct postgres){0};
}

static uint32_t int_at(const struct process *process, remote_addr address)
{
	uint32_t value;

	return process_read(process, address, &value, sizeof(value)) ? value : 0;
}

struct backend {
	const struct process *process;
	remote_addr proc;
	uint32_t pid;
	const struct layout *layout; /* NULL if none fits */
};

static struct backend find_backend(const struct postgres *postgres, const struct process *process)
{
	struct backend backend = {process, process_word(process, postgres->proc),
				  .pid = int_at(process, postgres->pid)};
	const struct layout *layout = postgres->proc_number ? &FROM_17
				      : postgres->status    ? &FROM_14
							    : &FROM_13;

	if (backend.proc && backend.pid &&
	    int_at(process, backend.proc + layout->pid) == backend.pid)
		backend.layout = layout;
	return backend;
}

static double seconds_since(const struct process *process, remote_addr timestamp)
{
	int64_t then = (int64_t)(process_word(process, timestamp) & INT64_MAX);

	return then ? MAX((double)(g_get_real_time() - EPOCH_MICROSECONDS - then), 1) /
			       G_USEC_PER_SEC
		    : 0;
}

static void read_times(const struct postgres *postgres, const struct backend *backend,
		       struct postgres_session *session)
{
	const struct process *process = backend->process;
	remote_addr status = postgres->status ? process_word(process, postgres->status) : 0;

	/* With track_activities off, it keeps no times. */
	if (!status || int_at(process, status + STATUS_PID) != backend->pid ||
	    !process_word(process, status + STATUS_STATE_START))
		return;
	session->transaction_seconds = seconds_since(process, status + STATUS_TRANSACTION_START);
	session->state_start = process_word(process, status + STATUS_STATE_START);
	session->state_seconds = seconds_since(process, status + STATUS_STATE_START);
}

static bool read_lock(const struct postgres *postgres, const struct backend *backend,
		      remote_addr lock, struct postgres_session *session)
{
	const struct process *process = backend->process;
	uint32_t mode = int_at(process, backend->proc + backend->layout->awaited_mode);
	uint64_t tag[LOCK_TAG_BYTES / sizeof(uint64_t)];
	char type[32] = "";

	if (!mode || mode >= G_N_ELEMENTS(CONFLICTS) ||
	    !process_read(process, lock, tag, sizeof(tag)))
		return false;

	size_t index = ((const uint8_t *)tag)[LOCK_TAG_TYPE];

	if (index >= MAX_LOCK_TYPES)
		return false;
	process_read_some(process,
			  process_word(process, postgres->lock_type_names + index * sizeof(lock)),
			  type, sizeof(type) - 1);
	session->lock = "lock";
	for (size_t i = 0; i < G_N_ELEMENTS(LOCK_TYPES); i++) {
		if (strcmp(type, LOCK_TYPES[i].type) != 0)
			continue;
		session->lock = LOCK_TYPES[i].words;
		session->ends_with_transaction = LOCK_TYPES[i].ends_with_transaction;
	}
	session->lock_key = hash_mix(tag[0], tag[1]);
	session->has_timeout = int_at(process, postgres->lock_timeout) ||
			       int_at(process, postgres->statement_timeout);
	return true;
}

struct postgres_session postgres_session(const struct postgres *postgres,
					 const struct process *process)
{
	const struct backend backend = find_backend(postgres, process);
	struct postgres_session session = {backend.proc ? SESSION_UNREADABLE : SESSION_NONE, -1,
					   .transaction_seconds = -1, .state_seconds = -1};

	if (!backend.layout)
		return session;

	uint32_t event = int_at(process, backend.proc + backend.layout->wait_event);
	remote_addr lock = process_word(process, backend.proc + backend.layout->awaited_lock);
	remote_addr port = process_word(process, postgres->port);

	session.state = event == WAIT_CLIENT_READ ? SESSION_IDLE : SESSION_BUSY;
	if (port)
		session.client = (int)int_at(process, port);
	/* It stays in the queue while it wakes, and then shows no event or an inner lock's. */
	if (event >> 24 <= WAIT_CLASS_LOCK && lock)
		session.state = read_lock(postgres, &backend, lock, &session) ? SESSION_BLOCKED
									      : SESSION_UNREADABLE;
	read_times(postgres, &backend, &session);
	return session;
}

static void add_blocker(const struct backend *backend, remote_addr proc, GArray *pids)
{
	pid_t pid = (pid_t)int_at(backend->process, proc + backend->layout->pid);

	for_each_element(const pid_t, known, pids)
		if (*known == pid)
			return;
	g_array_append_val(pids, pid);
}

/* Each returns false if the list does not lead where it must. */
static bool add_holders(const struct backend *backend, remote_addr lock, uint32_t conflicts,
			GArray *pids)
{
	const struct process *process = backend->process;
	remote_addr head = lock + LOCK_HOLDERS, link = head;

	for (int i = 0; i < MAX_SESSIONS; i++) {
		link = process_word(process, link + LINK_NEXT);
		if (link == head)
			return true;

		remote_addr holder = link - HOLDER_LINK;
		remote_addr proc = process_word(process, holder + HOLDER_PROC);

		if (process_word(process, holder) != lock)
			return false;
		if (proc != backend->proc && int_at(process, holder + HOLDER_MASK) & conflicts)
			add_blocker(backend, proc, pids);
	}
	return false;
}

static bool add_earlier_waiters(const struct backend *backend, remote_addr lock, uint32_t conflicts,
				GArray *pids)
{
	const struct process *process = backend->process;
	remote_addr proc = lock + LOCK_WAITERS;

	for (int i = 0; i < MAX_SESSIONS; i++) {
		proc = process_word(process, proc + LINK_NEXT);
		if (proc == backend->proc)
			return true;

		uint32_t mode = int_at(process, proc + backend->layout->awaited_mode);

		if (process_word(process, proc + backend->layout->awaited_lock) != lock ||
		    mode >= G_N_ELEMENTS(CONFLICTS))
			return false;
		if (conflicts >> mode & 1)
			add_blocker(backend, proc, pids);
	}
	return false;
}

GArray *postgres_blockers(const struct postgres *postgres, const struct process *process)
{
	const struct backend backend = find_backend(postgres, process);
	GArray *pids = array_new(sizeof(pid_t), NULL);

	if (!backend.layout)
		return pids;

	remote_addr awaited = backend.proc + backend.layout->awaited_lock;
	remote_addr lock = process_word(process, awaited);
	uint32_t mode = int_at(process, backend.proc + backend.layout->awaited_mode);

	if (!lock || mode >= G_N_ELEMENTS(CONFLICTS) ||
	    !add_holders(&backend, lock, CONFLICTS[mode], pids) ||
	    !add_earlier_waiters(&backend, lock, CONFLICTS[mode], pids) ||
	    process_word(process, awaited) != lock)
		g_array_set_size(pids, 0);
	return pids;
}
