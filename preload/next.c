// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Symbol look-up in the loaded objects, through their DT_GNU_HASH tables. */
#include "preload/next.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#define VERSYM_HIDDEN 0x8000

struct gnu_hash {
	uint32_t num_buckets;
	uint32_t first_symbol;
	uint32_t bloom_words;
	uint32_t bloom_shift;
	ElfW(Addr) bloom[]; /* then the buckets, then the chains */
};

static const void *dynamic_table(const struct link_map *object, long tag)
{
	for (const ElfW(Dyn) *dyn = object->l_ld; dyn && dyn->d_tag; dyn++) {
		ElfW(Addr) addr = dyn->d_un.d_ptr;

		if (dyn->d_tag != tag)
			continue;
		/* A read-only dynamic section has not been relocated. */
		if (addr < object->l_addr)
			addr += object->l_addr;
		return (const void *)addr;
	}
	return NULL;
}

static uint32_t hash_name(const char *name)
{
	uint32_t hash = 5381;

	while (*name)
		hash = hash * 33 + (unsigned char)*name++;
	return hash;
}

/* A sanitizer's strcmp() is not ready while it looks up the real one. */
static bool same_name(const char *a, const char *b)
{
	for (; *a == *b; a++, b++)
		if (!*a)
			return true;
	return false;
}

/* The default version, or else one that is kept only for old programs. */
static void *find_in(const struct link_map *object, const char *name)
{
	const struct gnu_hash *table = dynamic_table(object, DT_GNU_HASH);
	const ElfW(Versym) *versions = dynamic_table(object, DT_VERSYM);
	const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
	const char *strings = dynamic_table(object, DT_STRTAB);
	const uint32_t *buckets, *chains;
	void *found = NULL;
	uint32_t i;

	if (!table || !table->num_buckets || !symbols || !strings)
		return NULL;
	buckets = (const uint32_t *)&table->bloom[table->bloom_words];
	chains = &buckets[table->num_buckets];

	i = buckets[hash_name(name) % table->num_buckets];
	if (!i)
		return NULL;
	do {
		const ElfW(Sym) *symbol = &symbols[i];

		if (symbol->st_shndx == SHN_UNDEF ||
		    ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
		    !same_name(strings + symbol->st_name, name))
			continue;
		found = (void *)(object->l_addr + symbol->st_value);
		if (!versions || !(versions[i] & VERSYM_HIDDEN))
			break;
	} while (!(chains[i++ - table->first_symbol] & 1));
	return found;
}

/* The walk ends at the C library, before any object that can be unloaded. */
void *uet_find_next(const char *name)
{
	const struct link_map *object = _r_debug.r_map;
	void *found = NULL;

	while (object && object->l_ld != _DYNAMIC)
		object = object->l_next;
	while (!found && object && (object = object->l_next))
		found = find_in(object, name);
	return found;
}
