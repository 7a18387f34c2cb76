/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Little-endian device registers. A write comes after earlier stores to DMA
 * memory, as a doorbell must, and a read before later loads from it.
 */
#ifndef UET_UTIL_MMIO_H
#define UET_UTIL_MMIO_H

#include <endian.h>
#include <stdint.h>

#include "util/barrier.h"

/*
 * In assembly, since a hypervisor can emulate only plain moves: the compiler
 * might fold an access into arithmetic, or pick an address with write-back.
 */
#if defined(__x86_64__)
#define MMIO_LOAD(x86, arm, reg, value)        \
	__asm__ volatile("mov" x86 " (%1), %0" \
			 : "=r"(value)         \
			 : "r"(reg)            \
			 : "memory")
#define MMIO_STORE(x86, arm, reg, value)                              \
	__asm__ volatile("mov" x86 " %0, (%1)" ::"r"(value), "r"(reg) \
			 : "memory")
#elif defined(__aarch64__)
#define MMIO_LOAD(x86, arm, reg, value)         \
	__asm__ volatile("ldr" arm " %w0, [%1]" \
			 : "=r"(value)          \
			 : "r"(reg)             \
			 : "memory")
#define MMIO_STORE(x86, arm, reg, value)                               \
	__asm__ volatile("str" arm " %w0, [%1]" ::"r"(value), "r"(reg) \
			 : "memory")
#endif

static inline uint8_t mmio_read8(const void *reg)
{
	uint8_t value;

	MMIO_LOAD("b", "b", reg, value);
	dma_rmb();
	return value;
}

static inline uint16_t mmio_read16(const void *reg)
{
	uint16_t value;

	MMIO_LOAD("w", "h", reg, value);
	dma_rmb();
	return le16toh(value);
}

static inline uint32_t mmio_read32(const void *reg)
{
	uint32_t value;

	MMIO_LOAD("l", "", reg, value);
	dma_rmb();
	return le32toh(value);
}

static inline void mmio_write8(void *reg, uint8_t value)
{
	dma_wmb();
	MMIO_STORE("b", "b", reg, value);
}

static inline void mmio_write16(void *reg, uint16_t value)
{
	value = htole16(value);
	dma_wmb();
	MMIO_STORE("w", "h", reg, value);
}

static inline void mmio_write32(void *reg, uint32_t value)
{
	value = htole32(value);
	dma_wmb();
	MMIO_STORE("l", "", reg, value);
}

/* For a 64-bit value in a pair of registers: the low half, then the high. */
static inline void mmio_write32x2(void *reg, uint64_t value)
{
	mmio_write32(reg, (uint32_t)value);
	mmio_write32((uint32_t *)reg + 1, (uint32_t)(value >> 32));
}

#endif
