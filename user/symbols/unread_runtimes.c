#include "symbols/unread_runtimes.h"

#include <string.h>

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"

#define SESSIONS "its sessions' waits for locks"
#define ASK_DATABASE "Ask the database which sessions are blocked."
#define GO "Go", "its goroutines' waits", "Take a goroutine dump, as from /debug/pprof/goroutine."
#define RUST "Rust", "its locks and its tasks' waits", "Look at the stacks of its threads."
#define DUMP "Take a thread dump with its own tools."

/* A database comes before the languages that it is written in, or can load. */
static const struct unread_runtime RUNTIMES[] = {
	{"PostgreSQL", "its lightweight locks and its other inner waits",
	 "Look at wait_event in pg_stat_activity.", .symbol = "PostmasterMain",
	 .executable = "postgres"},
	{"MySQL or MariaDB", SESSIONS, "Try SHOW PROCESSLIST and SHOW ENGINE INNODB STATUS.",
	 .symbol = "thd_sql_command", .executable = "mysqld"},
	{"MongoDB", SESSIONS, "Try db.currentOp().", .executable = "mongod"},
	{"ClickHouse", SESSIONS, ASK_DATABASE, .executable = "clickhouse"},
	{"Oracle Database", SESSIONS, ASK_DATABASE, .executable = "oracle"},
	{"SQL Server", SESSIONS, ASK_DATABASE, .executable = "sqlservr"},
	{"Db2", SESSIONS, ASK_DATABASE, .executable = "db2sysc"},
	{"Firebird", SESSIONS, ASK_DATABASE, .executable = "firebird"},
	{"ScyllaDB", SESSIONS, ASK_DATABASE, .executable = "scylla"},
	{"PyPy", "its locks and its GIL", DUMP, .symbol = "rpython_startup_code"},
	{GO, .section = ".go.buildinfo", .reader = "go"},
	{GO, .section = ".gopclntab"},
	{"JavaScript", "its promises and its callbacks",
	 "Take a diagnostic report, or attach its inspector.", .symbol = "napi_create_function"},
	{"Erlang or Elixir", "its processes' waits", "Try observer or recon in a remote shell.",
	 .symbol = "enif_make_atom"},
	{".NET", "its locks and its tasks' waits", "Try `dotnet-stack report`.",
	 .symbol = "coreclr_initialize"},
	{"Mono", "its locks and its tasks' waits", DUMP, .symbol = "mono_jit_init"},
	{"Java on OpenJ9", "its locks", DUMP, .symbol = "J9_CreateJavaVM"},
	{"a GraalVM native image", "its locks", DUMP, .section = ".svm_heap"},
	{"Haskell", "its threads' waits", DUMP, .symbol = "hs_init_ghc"},
	{"Julia", "its tasks' waits", DUMP, .symbol = "jl_repl_entrypoint"},
	{RUST, .symbol = "rust_eh_personality", .is_in_libraries_too = true},
};

/* The compiler signs its work there, and `strip` leaves that. */
static bool is_by_rustc(Elf *elf)
{
	const size_t max_bytes = 4096;
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, ".comment", &header);
	const Elf_Data *data =
		section && header.sh_size <= max_bytes ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf && memmem(data->d_buf, data->d_size, "rustc ", strlen("rustc "));
}

const struct unread_runtime *unread_runtime_in(Elf *elf, const GArray *symbols, const char *name)
{
	const struct unread_runtime *last = &RUNTIMES[G_N_ELEMENTS(RUNTIMES) - 1];
	bool is_library = strstr(name, ".so");
	GElf_Shdr header;

	for (const struct unread_runtime *runtime = RUNTIMES; runtime <= last; runtime++) {
		if (is_library && runtime->is_in_libraries_too)
			continue;
		if (!g_strcmp0(runtime->executable, name) ||
		    (runtime->symbol && symbol_table_find(symbols, runtime->symbol)) ||
		    (runtime->section && elf_file_section(elf, runtime->section, &header)))
			return runtime;
	}
	return !is_library && is_by_rustc(elf) ? last : NULL;
}

/* Go has its scheduler and its channels there. */
bool is_unread_runtime_function(const char *function)
{
	static const char *const prefixes[] = {"runtime.", "runtime/", "internal/runtime/", NULL};

	return has_any_prefix(function, prefixes);
}
