#include "recording/blocks.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

/* The first byte is no text's, and a transfer that converts line ends changes the last two. */
#define SIGNATURE "\x89waitwho\r\n"
#define SIGNATURE_BYTES (sizeof(SIGNATURE) - 1)
#define MAX_MESSAGE_BYTES (128 << 20)
/* Packing one of these well would take a twentieth of a second. */
#define HUGE_MESSAGE_BYTES (512 << 10)
#define MIN_WINDOW_BITS 10
/* As in zlib's defaults. */
#define WINDOW_BITS_OVER_MEMORY_LEVEL 7

/* All are little-endian. */
struct block_header {
	uint32_t compressed_bytes;
	uint32_t message_bytes;
	uint32_t checksum; /* of the two above. zlib's own covers the message. */
};

static uint32_t checksum_of(const struct block_header *header)
{
	return GUINT32_TO_LE(
		crc32(0, (const Bytef *)header, offsetof(struct block_header, checksum)));
}

void append_file_header(GString *out)
{
	const uint16_t version = GUINT16_TO_LE(RECORDING_VERSION);

	g_string_append(out, SIGNATURE);
	g_string_append_len(out, (const char *)&version, sizeof(version));
}

/* As compress(), whose tables of 256 KiB cost more to clear than a small message does to pack. */
static bool pack(Bytef *out, uLongf *size, const GByteArray *message)
{
	int bits = CLAMP((int)g_bit_storage(message->len) + 1, MIN_WINDOW_BITS, MAX_WBITS);
	z_stream stream = {message->data, message->len, .next_out = out, .avail_out = *size};

	if (deflateInit2(&stream,
			 message->len > HUGE_MESSAGE_BYTES ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION,
			 Z_DEFLATED, bits, bits - WINDOW_BITS_OVER_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return false;

	int outcome = deflate(&stream, Z_FINISH);

	*size = stream.total_out;
	deflateEnd(&stream);
	return outcome == Z_STREAM_END;
}

bool append_block(GString *out, const GByteArray *message)
{
	uLongf size = compressBound(message->len);
	g_autofree Bytef *compressed = g_malloc(size);

	if (message->len > MAX_MESSAGE_BYTES || !pack(compressed, &size, message))
		return false;

	struct block_header header = {GUINT32_TO_LE(size), GUINT32_TO_LE(message->len), 0};

	header.checksum = checksum_of(&header);
	g_string_append_len(out, (const char *)&header, sizeof(header));
	g_string_append_len(out, (const char *)compressed, (gssize)size);
	return true;
}

bool read_file_header(FILE *file, const char *name, GError **error)
{
	char signature[SIGNATURE_BYTES];
	size_t count = fread(signature, 1, sizeof(signature), file);
	uint16_t version;

	if (ferror(file))
		return fail(error, "cannot read %s: %s", name, g_strerror(errno));
	if (!count || memcmp(signature, SIGNATURE, count) != 0)
		return fail(
			error,
			"%s is %snot a waitwho recording\nMake one with `waitwho profile -o "
			"NAME.waitwho`. A report cannot be read back, and a compressed file must "
			"be unpacked first.",
			name, count ? "" : "empty, and so ");
	if (!fread(&version, sizeof(version), 1, file))
		return fail(error, "%s is cut off within its header\nCopy it again.", name);
	if (GUINT16_FROM_LE(version) > RECORDING_VERSION)
		return fail(error,
			    "%s is a recording of format version %u, which is newer than this "
			    "waitwho's %u\nUpgrade waitwho to read it.",
			    name, GUINT16_FROM_LE(version), RECORDING_VERSION);
	return version || fail(error, "%s is damaged within its header\nCopy it again.", name);
}

enum block_status read_block(FILE *file, GByteArray *message)
{
	struct block_header header;

	if (!fread(&header, sizeof(header), 1, file))
		return BLOCK_CUT;

	uLong compressed_bytes = GUINT32_FROM_LE(header.compressed_bytes);
	uLongf size = GUINT32_FROM_LE(header.message_bytes);

	if (header.checksum != checksum_of(&header) || size > MAX_MESSAGE_BYTES ||
	    compressed_bytes > compressBound(size))
		return BLOCK_DAMAGED;

	g_autofree Bytef *compressed = g_malloc(compressed_bytes);

	if (fread(compressed, 1, compressed_bytes, file) < compressed_bytes)
		return BLOCK_CUT;
	g_byte_array_set_size(message, size);
	return uncompress(message->data, &size, compressed, compressed_bytes) == Z_OK &&
			       size == message->len
		       ? BLOCK_READ
		       : BLOCK_DAMAGED;
}
