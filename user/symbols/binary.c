/* Opening, sharing and reading ELF files. */
#include "symbols/binary_private.h"

#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SEGMENTS 256
#define MAX_SECTIONS 64
#define MAX_SECTION_NAME_BYTES 32
#define MAX_UNWIND_INDEX_BYTES (32 << 20)

struct binary_cache {
	runtime_file_test *is_runtime;
	GMutex lock;
	GHashTable *binaries; /* by device, inode, size and time of change */
	struct dwarf_children *children;
	uint64_t table_bytes; /* atomic */
};

struct binary_cache *binary_cache_new(runtime_file_test *is_runtime)
{
	struct binary_cache *cache = g_new0(struct binary_cache, 1);

	elf_version(EV_CURRENT);
	cache->binaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						(GDestroyNotify)binary_unref);
	cache->is_runtime = is_runtime;
	cache->children = dwarf_children_new();
	return cache;
}

void binary_cache_free(struct binary_cache *cache)
{
	g_hash_table_unref(cache->binaries);
	dwarf_children_free(cache->children);
	g_free(cache);
}

void binary_cache_end_idle_children(struct binary_cache *cache)
{
	dwarf_children_trim(cache->children);
}

uint64_t binary_cache_table_bytes(const struct binary_cache *cache)
{
	return __atomic_load_n(&cache->table_bytes, __ATOMIC_RELAXED);
}

void binary_unref(struct binary *binary)
{
	if (!binary || !g_atomic_ref_count_dec(&binary->references))
		return;
	g_hash_table_unref(binary->plain_frames);
	g_hash_table_unref(binary->frames);
	g_hash_table_unref(binary->members);
	g_array_unref(binary->segments);
	g_hash_table_unref(binary->sections);
	g_array_unref(binary->symbols);
	g_clear_pointer(&binary->thread_variables, g_array_unref);
	g_array_unref(binary->function_starts);
	dwarf_source_free(binary->dwarf);
	cfi_free(binary->cfi);
	elf_end(binary->elf);
	table_room_release(&binary->room);
	debug_info_close(&binary->debug);
	close_descriptor(&binary->descriptor);
	g_free(binary->name);
	g_free(binary);
}

static GHashTable *frame_table_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
}

static struct binary *binary_new(struct binary_cache *cache)
{
	struct binary *binary = g_new0(struct binary, 1);

	g_atomic_ref_count_init(&binary->references);
	binary->descriptor = -1;
	binary->room.all_bytes = &cache->table_bytes;
	binary->debug = NO_DEBUG_INFO;
	binary->segments = array_new(sizeof(GElf_Phdr), NULL);
	binary->sections = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	binary->symbols = array_new(sizeof(struct symbol), NULL);
	binary->function_starts = array_new(sizeof(uint64_t), NULL);
	binary->plain_frames = frame_table_new();
	binary->frames = frame_table_new();
	binary->members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return binary;
}

static const GElf_Phdr *segment_at(const struct binary *binary, uint64_t address)
{
	for_each_element(const GElf_Phdr, segment, binary->segments)
		if (address - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

/*
 * .eh_frame_hdr lists every function with unwind rules, stripped or not. Returns where it says that
 * the rules are, or 0.
 */
static uint64_t read_function_starts(struct binary *binary, const GElf_Phdr *index)
{
	/* Version and encodings, as every linker writes them. Then a pointer and the count. */
	static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4};
	const size_t header_words = 3;
	size_t size = MIN(index->p_filesz, MAX_UNWIND_INDEX_BYTES);
	g_autofree int32_t *words = g_malloc(size);
	size_t count = binary_read(binary, index->p_vaddr, words, size) / sizeof(*words);

	if (count < header_words || memcmp(words, usual, sizeof(usual)) != 0)
		return 0;
	for (size_t i = header_words; i + 1 < count; i += 2) {
		uint64_t start = index->p_vaddr + (uint64_t)(int64_t)words[i];

		g_array_append_val(binary->function_starts, start);
	}
	return index->p_vaddr + sizeof(*words) + (uint64_t)(int64_t)words[1];
}

/* Where no section names them, they may reach to the end of their segment. */
static void read_unwind_rules(struct binary *binary, uint64_t address)
{
	const GElf_Phdr *segment = address ? segment_at(binary, address) : NULL;
	uint64_t size = segment ? segment->p_vaddr + segment->p_memsz - address : 0;
	GElf_Shdr header;

	if (elf_file_section(binary->elf, ".eh_frame", &header)) {
		address = header.sh_addr;
		size = header.sh_size;
	}
	/* As much again, at most, for their index. */
	if (!size || size > UINT32_MAX || !table_room_take(&binary->room, 2 * size))
		return;

	uint8_t *bytes = g_malloc(size);

	binary->cfi = cfi_new(bytes, binary_read(binary, address, bytes, size), address);
}

static void read_segments(struct binary *binary, const GElf_Ehdr *header)
{
	GElf_Phdr segment, unwind_index = {0};
	bool has_interpreter = false, is_shared_library = header->e_type == ET_DYN;

	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(binary->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD)
			g_array_append_val(binary->segments, segment);
		else if (segment.p_type == PT_GNU_EH_FRAME)
			unwind_index = segment;
		else if (segment.p_type == PT_DYNAMIC)
			binary->dynamic = segment.p_vaddr;
		else if (segment.p_type == PT_INTERP)
			has_interpreter = true;
	}
	/* A static position-independent executable differs from a library by its name alone. */
	is_shared_library &= strstr(binary->name, ".so") || binary->name[0] == '[';
	binary->is_static = !has_interpreter && !is_shared_library;
	read_unwind_rules(binary, read_function_starts(binary, &unwind_index));
}

/* Only the writable ones, where a runtime may describe itself. */
static void read_sections(struct binary *binary)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(binary->elf, &names))
		return;
	for (size_t i = 1; i < MAX_SECTIONS && gelf_getshdr(elf_getscn(binary->elf, i), &header);
	     i++) {
		const char *name = header.sh_flags & SHF_WRITE
					   ? elf_strptr(binary->elf, names, header.sh_name)
					   : NULL;

		if (name)
			g_hash_table_insert(binary->sections,
					    g_strndup(name, MAX_SECTION_NAME_BYTES),
					    NUMBER_KEY(header.sh_addr));
	}
}

static enum libc_family identify_libc(const struct binary *binary)
{
	static const struct {
		const char *symbol;
		enum libc_family family;
	} marks[] = {
		{"gnu_get_libc_version", LIBC_GLIBC},
		{"__pthread_get_minstack", LIBC_GLIBC}, /* libpthread, before glibc 2.34 */
		{"__libc_setup_tls", LIBC_GLIBC},	/* static */
		{"__dls2b", LIBC_MUSL},
		{"__init_tp", LIBC_MUSL}, /* static */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
		if (binary_find_symbol(binary, marks[i].symbol))
			return marks[i].family;
	return LIBC_UNKNOWN;
}

/* Its table has all that the binary's has, so one copy of the names is enough. */
static void use_separate_symbols(struct binary *binary)
{
	GArray *symbols = array_new(sizeof(struct symbol), NULL);

	symbol_table_add(symbols, binary->debug.separate);
	if (symbols->len < binary->symbols->len) {
		g_array_unref(symbols);
		symbol_table_add(binary->symbols, binary->debug.separate);
		return;
	}
	g_array_unref(binary->symbols);
	binary->symbols = symbols;
	g_clear_pointer(&binary->elf, elf_end);
}

static void load(struct binary *binary, const struct binary_cache *cache,
		 const struct process *process, const char *path)
{
	GElf_Ehdr header;

	binary->name = g_path_get_basename(path);
	binary->elf = elf_file_open(binary->descriptor, &binary->room);
	if (!binary->elf || !gelf_getehdr(binary->elf, &header) || header.e_machine != ELF_MACHINE)
		return;
	read_segments(binary, &header);
	read_sections(binary);
	symbol_table_add(binary->symbols, binary->elf);
	binary->libc = identify_libc(binary);
	binary->unread_runtime =
		unread_runtime_in(binary->elf, binary->symbols, binary->name, binary->descriptor);
	/* The C library's lines tell a reader nothing. */
	if (binary_role(binary, path, cache->is_runtime) != FRAME_RUNTIME)
		binary->debug = debug_info_find(binary->elf, binary->descriptor, path, process,
						&binary->room);
	if (binary->debug.separate)
		use_separate_symbols(binary);
	binary->unread_runtime = with_rusts_symbols(binary->unread_runtime, binary->symbols);
	if (is_rust_with_symbols(binary->unread_runtime))
		binary->thread_variables =
			thread_variables_of(binary->debug.separate ?: binary->elf);
	if (binary->debug.files.file >= 0)
		binary->dwarf = dwarf_source_new(cache->children, binary->debug.files);
	binary->role = binary_role(binary, path, cache->is_runtime);
}

/* Every 64-bit process on a kernel has the same vDSO, so waitwho's own will do. */
static int open_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	int file = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (file >= 0 &&
	    write(file, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) > 0)
		return file;
	close_descriptor(&file);
	return -1;
}

void binary_cache_trim(struct binary_cache *cache)
{
	/* Closed after the lock is released, since that can block. */
	g_autoptr(GPtrArray) unused = g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref);
	GHashTableIter entries;
	void *binary;

	g_mutex_lock(&cache->lock);
	g_hash_table_iter_init(&entries, cache->binaries);
	while (g_hash_table_iter_next(&entries, NULL, &binary)) {
		if (!g_atomic_ref_count_compare(&((struct binary *)binary)->references, 1))
			continue;
		g_atomic_ref_count_inc(&((struct binary *)binary)->references);
		g_ptr_array_add(unused, binary);
		g_hash_table_iter_remove(&entries);
	}
	g_mutex_unlock(&cache->lock);
}

static struct binary *find_or_add(struct binary_cache *cache, const char *key)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
	struct binary *binary = g_hash_table_lookup(cache->binaries, key);

	if (!binary) {
		binary = binary_new(cache);
		g_hash_table_insert(cache->binaries, g_strdup(key), binary);
	}
	g_atomic_ref_count_inc(&binary->references);
	return binary;
}

struct binary *binary_open(struct binary_cache *cache, const struct process *process,
			   const struct mapping *mapping, bool *may_pass)
{
	errno = 0;

	auto_close int file = mapping->inode ? process_open_mapped(process, mapping) : open_vdso();
	struct stat status;

	*may_pass = file < 0 && lacks_descriptors();
	if (file < 0 || fstat(file, &status))
		return NULL;

	g_autofree char *key =
		mapping->inode
			? g_strdup_printf("%ju:%ju:%jd:%jd.%ld", (uintmax_t)status.st_dev,
					  (uintmax_t)status.st_ino, (intmax_t)status.st_size,
					  (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec)
			: g_strdup(mapping->path);
	struct binary *binary = find_or_add(cache, key);

	g_mutex_lock(&binary->lock);
	if (!binary->load_tried) {
		binary->load_tried = true;
		binary->descriptor = g_steal_fd(&file);
		load(binary, cache, process, mapping->path);
	}
	g_mutex_unlock(&binary->lock);
	*may_pass = binary->room.was_full;
	if (binary->segments->len && !*may_pass)
		return binary;
	binary_unref(binary);
	/* It may have taken room, and the next attempt must start afresh. */
	binary_cache_trim(cache);
	return NULL;
}

bool binary_load_bias(const struct binary *binary, const struct mapping *mapping, uint64_t *bias)
{
	uint64_t mapping_end = mapping->offset + (mapping->end - mapping->start);

	for_each_element(const GElf_Phdr, segment, binary->segments) {
		if ((segment->p_flags & PF_X) && segment->p_offset < mapping_end &&
		    mapping->offset < segment->p_offset + segment->p_filesz) {
			*bias = mapping->start - mapping->offset + segment->p_offset -
				segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool binary_covers(const struct binary *binary, uint64_t address)
{
	return segment_at(binary, address) != NULL;
}

uint64_t binary_section(const struct binary *binary, const char *name)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(binary->sections, name));
}

static bool has_bss(const GElf_Phdr *segment)
{
	return segment->p_memsz > segment->p_filesz;
}

bool binary_data_range(const struct binary *binary, uint64_t *start, uint64_t *size)
{
	const GElf_Phdr *data = NULL;

	/* The last with a bss, if any. An earlier one is for relocations, and patchelf adds more.
	 */
	for_each_element(const GElf_Phdr, segment, binary->segments)
		if ((segment->p_flags & PF_W) && (!data || !has_bss(data) || has_bss(segment)))
			data = segment;
	if (data) {
		*start = data->p_vaddr;
		*size = data->p_memsz;
	}
	return data;
}

size_t binary_read(const struct binary *binary, uint64_t address, void *out, size_t size)
{
	const GElf_Phdr *segment = segment_at(binary, address);
	uint64_t skip = segment ? address - segment->p_vaddr : 0;

	if (!segment || skip >= segment->p_filesz)
		return 0;

	ssize_t count = pread(binary->descriptor, out, MIN(size, segment->p_filesz - skip),
			      (off_t)(segment->p_offset + skip));

	return count > 0 ? (size_t)count : 0;
}

uint64_t binary_table_bytes(const struct binary *binary)
{
	return binary->room.bytes;
}

enum libc_family binary_libc(const struct binary *binary)
{
	return binary->libc;
}

const struct unread_runtime *binary_unread_runtime(const struct binary *binary)
{
	return binary->unread_runtime;
}

bool binary_is_static(const struct binary *binary)
{
	return binary->is_static;
}

const GArray *binary_symbols(const struct binary *binary)
{
	return binary->symbols;
}

const GArray *binary_thread_variables(const struct binary *binary)
{
	return binary->thread_variables;
}

const struct symbol *binary_symbol_at(const struct binary *binary, uint64_t address)
{
	return symbol_table_at(binary->symbols, address);
}

const struct symbol *binary_find_symbol(const struct binary *binary, const char *name)
{
	return symbol_table_find(binary->symbols, name);
}

uint64_t binary_function_start(const struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = binary_symbol_at(binary, address);

	if (symbol)
		return symbol->is_function ? symbol->address : 0;
	/* musl's index lists only a few functions, so the nearest entry would be a stranger's. */
	if (binary->libc == LIBC_MUSL)
		return 0;

	const uint64_t *start = last_at_or_below(binary->function_starts, address);

	return start ? *start : 0;
}

enum step_result binary_unwind(const struct binary *binary, uint64_t address,
			       const struct stack_copy *stack, struct unwind_state *state)
{
	return step_by_cfi(binary->cfi, address, stack, state);
}
