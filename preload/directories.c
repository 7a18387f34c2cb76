// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Listing a directory of the view. The program holds a real stream, that of the
 * stand-in, so the calls that are not hooked remain safe. It reads our entries,
 * and then the kernel's if the directory is also the kernel's.
 */
#include "preload/libc.h"

#include <errno.h>
#include <string.h>

#include "preload/next.h"
#include "preload/view.h"

/* Never freed, only reused, so that readers of any stream need no lock. */
struct listing {
	struct listing *next;
	DIR *_Atomic stream; /* NULL while unused */
	struct uet_view_node node;
	bool shared;
	unsigned int position;
	union {
		struct dirent dirent;
		struct dirent64 dirent64;
	};
};

static struct listing *_Atomic listings;

static struct listing *find_listing(const DIR *stream)
{
	struct listing *listing = listings;

	while (listing && listing->stream != stream)
		listing = listing->next;
	return listing;
}

static struct listing *add_listing(DIR *stream)
{
	struct listing *listing;

	for (listing = listings; listing; listing = listing->next) {
		DIR *unused = NULL;

		if (atomic_compare_exchange_strong(&listing->stream, &unused,
						   stream))
			return listing;
	}

	listing = calloc(1, sizeof(*listing));
	if (!listing)
		return NULL;
	listing->stream = stream;
	while (!atomic_compare_exchange_weak(&listings, &listing->next,
					     listing))
		;
	return listing;
}

DIR *opendir(const char *path)
{
	struct uet_view_node node;
	struct listing *listing;
	DIR *stream;

	if (!uet_view_find(path, &node))
		return NEXT(opendir)(path);

	path = uet_view_stand_in(&node);
	stream = NEXT(opendir)(path);
	if (!stream)
		return NULL;
	listing = add_listing(stream);
	if (!listing) {
		closedir(stream);
		errno = ENOMEM;
		return NULL;
	}
	listing->node = node;
	listing->shared = !strcmp(path, node.path);
	listing->position = 0;
	return stream;
}

static const unsigned char entry_types[] = {
	[UET_VIEW_FILE] = DT_REG,
	[UET_VIEW_DIRECTORY] = DT_DIR,
	[UET_VIEW_CHAR_DEVICE] = DT_CHR,
};

#define READDIR(function, type)                                              \
	struct type *function(DIR *stream)                                   \
	{                                                                    \
		struct listing *listing = find_listing(stream);              \
		struct uet_view_node child;                                  \
                                                                             \
		if (!listing)                                                \
			return NEXT(function)(stream);                       \
		if (!uet_view_child(&listing->node, listing->position,       \
				    &child))                                 \
			return listing->shared ? NEXT(function)(stream) :    \
						 NULL;                       \
                                                                             \
		listing->type = (struct type){                               \
			.d_ino = ++listing->position,                        \
			.d_reclen = sizeof(struct type),                     \
			.d_type = entry_types[child.kind],                   \
		};                                                           \
		snprintf(listing->type.d_name, sizeof(listing->type.d_name), \
			 "%s", basename(child.path));                        \
		return &listing->type;                                       \
	}

READDIR(readdir, dirent)
READDIR(readdir64, dirent64)

void rewinddir(DIR *stream)
{
	struct listing *listing = find_listing(stream);

	if (listing)
		listing->position = 0;
	NEXT(rewinddir)(stream);
}

int closedir(DIR *stream)
{
	struct listing *listing = find_listing(stream);

	if (listing)
		listing->stream = NULL;
	return NEXT(closedir)(stream);
}
