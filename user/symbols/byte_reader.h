/* Reads little-endian numbers from bytes that may hold anything. */
#pragma once

#include <string.h>

#include "base/base.h"

/* A read past the end gives 0, and sets `has_failed` for good. */
struct byte_reader {
	const uint8_t *at;
	const uint8_t *end;
	bool has_failed;
};

static inline bool bytes_remain(const struct byte_reader *reader)
{
	return !reader->has_failed && reader->at < reader->end;
}

/* Splits off the next `size` bytes. */
static inline struct byte_reader read_block(struct byte_reader *reader, uint64_t size)
{
	const uint8_t *start = reader->at;

	reader->has_failed |= size > (uint64_t)(reader->end - start);
	reader->at = reader->has_failed ? start : start + size;
	return (struct byte_reader){start, reader->at, reader->has_failed};
}

/* `size` is from 1 to 8. */
static inline uint64_t read_unsigned(struct byte_reader *reader, size_t size)
{
	const struct byte_reader block = read_block(reader, size);
	uint64_t number = 0;

	if (!block.has_failed)
		memcpy(&number, block.at, size);
	return number;
}

static inline uint64_t extend_sign(uint64_t number, size_t bits)
{
	return bits < 64 && number >> (bits - 1) ? number | UINT64_MAX << bits : number;
}

static inline uint64_t read_signed(struct byte_reader *reader, size_t size)
{
	return extend_sign(read_unsigned(reader, size), 8 * size);
}

static inline uint64_t read_leb128(struct byte_reader *reader, bool is_signed)
{
	uint64_t number = 0;

	for (size_t shift = 0; shift < 64; shift += 7) {
		uint64_t byte = read_unsigned(reader, 1);

		number |= (byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return is_signed ? extend_sign(number, shift + 7) : number;
	}
	reader->has_failed = true;
	return 0;
}

static inline uint64_t read_uleb(struct byte_reader *reader)
{
	return read_leb128(reader, false);
}

static inline uint64_t read_sleb(struct byte_reader *reader)
{
	return read_leb128(reader, true);
}
