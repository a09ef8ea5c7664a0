#include "symbols/unread_runtimes.h"

#include <string.h>
#include <unistd.h>

#include "symbols/elf_file.h"
#include "symbols/rust_names.h"
#include "symbols/symbol_table.h"

#define SESSIONS "its sessions' waits for locks"
#define ASK_DATABASE "Ask the database which sessions are blocked."
#define GO "Go", "its goroutines' waits", "Take a goroutine dump, as from /debug/pprof/goroutine."
#define RUST_WAITS "its locks and its tasks' waits"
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
	/* These two come last. */
	{"Rust", RUST_WAITS, "Look at the stacks of its threads.", .reader = "rust",
	 .is_in_libraries_too = true},
	{"Rust, and has been stripped of its symbols", RUST_WAITS,
	 "Build it with `strip = \"debuginfo\"` in Cargo's profile, or install its debug file.",
	 .symbol = "rust_eh_personality", .is_in_libraries_too = true},
};

static const struct unread_runtime *const STRIPPED_RUST = &RUNTIMES[G_N_ELEMENTS(RUNTIMES) - 1];
static const struct unread_runtime *const RUST = &RUNTIMES[G_N_ELEMENTS(RUNTIMES) - 2];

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

/* A file's name must follow the folder, since waitwho's own binary has the folder too. */
static bool names_file_of_std(const char *bytes, size_t size)
{
	const char *folder = "library/std/src/", *end = bytes + size;

	while ((bytes = memmem(bytes, (size_t)(end - bytes), folder, strlen(folder)))) {
		bytes += strlen(folder);
		if (bytes < end && g_ascii_isalpha(*bytes))
			return true;
	}
	return false;
}

/* Before 1.73 it did not. The messages of its panics name the standard library's files. */
static bool has_rusts_messages(Elf *elf, int descriptor)
{
	const size_t piece_bytes = 64 << 10, max_bytes = 16 << 20;
	GElf_Shdr header;

	if (!elf_file_section(elf, ".gcc_except_table", &header) ||
	    !elf_file_section(elf, ".rodata", &header))
		return false;

	g_autofree char *piece = g_malloc(piece_bytes);

	/* There are many, so one that two pieces share is no loss. */
	for (size_t done = 0; done < MIN(header.sh_size, max_bytes); done += piece_bytes) {
		ssize_t count = pread(descriptor, piece, MIN(piece_bytes, header.sh_size - done),
				      (off_t)(header.sh_offset + done));

		if (count <= 0 || names_file_of_std(piece, (size_t)count))
			return count > 0;
	}
	return false;
}

const struct unread_runtime *with_rusts_symbols(const struct unread_runtime *runtime,
						const GArray *symbols)
{
	if (runtime != STRIPPED_RUST)
		return runtime;
	/* A program may export some of its functions, but never this one. */
	for_each_element(const struct symbol, symbol, symbols)
		if (is_rust_symbol(symbol->name) &&
		    g_strstr_len(symbol->name, 128, "_short_backtrace"))
			return RUST;
	return runtime;
}

bool is_rust_with_symbols(const struct unread_runtime *runtime)
{
	return runtime == RUST;
}

const struct unread_runtime *unread_runtime_in(Elf *elf, const GArray *symbols, const char *name,
					       int descriptor)
{
	bool is_library = strstr(name, ".so");
	GElf_Shdr header;

	for (const struct unread_runtime *runtime = RUNTIMES; runtime <= STRIPPED_RUST; runtime++) {
		if (is_library && runtime->is_in_libraries_too)
			continue;
		if (!g_strcmp0(runtime->executable, name) ||
		    (runtime->symbol && symbol_table_find(symbols, runtime->symbol)) ||
		    (runtime->section && elf_file_section(elf, runtime->section, &header)))
			return runtime;
	}
	return !is_library && (is_by_rustc(elf) || has_rusts_messages(elf, descriptor))
		       ? STRIPPED_RUST
		       : NULL;
}

/* Go has its scheduler and its channels there. */
bool is_unread_runtime_function(const char *function)
{
	static const char *const prefixes[] = {"runtime.", "runtime/", "internal/runtime/", NULL};

	return has_any_prefix(function, prefixes);
}
