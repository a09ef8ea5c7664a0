#include "symbols/packed_sections.h"

#include <gelf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/base.h"

/* A piece takes about 4 ms to unpack, and 40 KiB to remember where it starts. */
#define PIECE_BYTES (1UL << 20)
#define RESIDENT_PIECES 16
#define MAX_SECTIONS 64
#define INPUT_BYTES (32 << 10)

struct packed_section {
	int descriptor;
	uint64_t stream_offset; /* in the file */
	uint8_t *unpacked;	/* inaccessible, but for the resident pieces */
	uint64_t size;
	GPtrArray *checkpoints; /* z_stream, at the start of each piece that has been reached */
};

/* Global, since a signal handler has no other way to it. */
static struct {
	struct packed_section sections[MAX_SECTIONS];
	size_t count;
	uint8_t *resident[RESIDENT_PIECES];
	size_t loads;
} packed;

static void require(bool holds)
{
	if (!holds)
		_exit(EXIT_FAILURE);
}

/* Fills `out` with a piece whose checkpoint is known, and makes the checkpoint of the next. */
static void unpack_piece(const struct packed_section *section, size_t piece, uint8_t *out)
{
	uint8_t input[INPUT_BYTES];
	z_stream *stream = g_new(z_stream, 1);

	require(inflateCopy(stream, section->checkpoints->pdata[piece]) == Z_OK);
	stream->next_out = out;
	stream->avail_out = MIN(PIECE_BYTES, section->size - piece * PIECE_BYTES);
	while (stream->avail_out) {
		ssize_t count = pread(section->descriptor, input, sizeof(input),
				      (off_t)(section->stream_offset + stream->total_in));

		stream->next_in = input;
		stream->avail_in = MAX(count, 0);

		int status = inflate(stream, Z_NO_FLUSH);

		require(status == Z_OK || (status == Z_STREAM_END && !stream->avail_out));
	}
	if (piece + 1 == section->checkpoints->len) {
		g_ptr_array_add(section->checkpoints, stream);
	} else {
		inflateEnd(stream);
		g_free(stream);
	}
}

static void *map_zeroes(void *place, size_t size, int protection)
{
	void *start = mmap(place, size, protection,
			   MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);

	require(start != MAP_FAILED);
	return start;
}

static void load_piece(const struct packed_section *section, size_t piece)
{
	uint8_t **oldest = &packed.resident[packed.loads++ % RESIDENT_PIECES];

	if (*oldest)
		map_zeroes(*oldest, PIECE_BYTES, PROT_NONE);
	*oldest = map_zeroes(section->unpacked + piece * PIECE_BYTES, PIECE_BYTES,
			     PROT_READ | PROT_WRITE);
	for (size_t next = MIN(piece, section->checkpoints->len - 1); next <= piece; next++)
		unpack_piece(section, next, *oldest);
}

/* It may allocate: the fault comes from a read of DWARF, and so never from inside malloc. */
static void on_fault(int number, siginfo_t *fault, void *context)
{
	(void)number, (void)context;
	for (size_t i = 0; i < packed.count; i++) {
		const struct packed_section *section = &packed.sections[i];
		uint64_t offset = (uintptr_t)fault->si_addr - (uintptr_t)section->unpacked;

		if (offset < section->size) {
			load_piece(section, offset / PIECE_BYTES);
			return;
		}
	}
	_exit(EXIT_FAILURE);
}

/* What is left compressed, as by zstd, is libdw's to unpack. */
static void add_section(Elf_Scn *scn, int descriptor)
{
	GElf_Shdr header;
	Elf64_Chdr format;

	if (!gelf_getshdr(scn, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
	    pread(descriptor, &format, sizeof(format), (off_t)header.sh_offset) != sizeof(format) ||
	    format.ch_type != ELFCOMPRESS_ZLIB || format.ch_size <= PIECE_BYTES)
		return;
	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;

	Elf_Data *data = gelf_update_shdr(scn, &header) ? elf_getdata(scn, NULL) : NULL;
	z_stream *start = g_new0(z_stream, 1);
	struct packed_section *section = &packed.sections[packed.count++];

	require(data && format.ch_size < SIZE_MAX / 2 && inflateInit(start) == Z_OK);
	*section =
		(struct packed_section){descriptor, header.sh_offset + sizeof(format),
					map_zeroes(NULL, format.ch_size + PIECE_BYTES, PROT_NONE),
					format.ch_size, g_ptr_array_new()};
	g_ptr_array_add(section->checkpoints, start);
	data->d_buf = section->unpacked;
	data->d_size = section->size;
}

void catch_section_faults(void)
{
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
		  NULL);
}

void unpack_on_demand(Elf *elf, int descriptor)
{
	for (Elf_Scn *scn = NULL; packed.count < MAX_SECTIONS && (scn = elf_nextscn(elf, scn));)
		add_section(scn, descriptor);
}
