// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The calls that take a path, answered from the view if it has that path. Only
 * an absolute one can match, so the directory of an *at() call has no bearing.
 */
#include "preload/libc.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "preload/next.h"
#include "preload/view.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */

/* Defines @function to return @answer for a path in the view. */
#define ANSWER(type, function, parameters, arguments, answer) \
	type function parameters                              \
	{                                                     \
		struct uet_view_node node;                    \
                                                              \
		if (uet_view_find(path, &node))               \
			return answer;                        \
		return NEXT(function) arguments;              \
	}

/* Defines @function to ask about the stand-in of a path in the view. */
#define REDIRECT(type, function, parameters, arguments)  \
	type function parameters                         \
	{                                                \
		struct uet_view_node node;               \
                                                         \
		if (uet_view_find(path, &node))          \
			path = uet_view_stand_in(&node); \
		return NEXT(function) arguments;         \
	}

/* As ANSWER, where a mode follows the flags of a call that creates a file. */
#define OPEN(function, parameters, arguments)                            \
	int function parameters                                          \
	{                                                                \
		struct uet_view_node node;                               \
		mode_t mode = 0;                                         \
		va_list rest;                                            \
                                                                         \
		if (uet_view_find(path, &node))                          \
			return uet_view_open(&node, flags);              \
		va_start(rest, flags);                                   \
		if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE) \
			mode = va_arg(rest, mode_t);                     \
		va_end(rest);                                            \
		return NEXT(function) arguments;                         \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

static FILE *open_stream(const struct uet_view_node *node, const char *mode)
{
	int flags = mode[0] == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR;
	int fd = uet_view_open(node,
			       flags | (strchr(mode, 'e') ? O_CLOEXEC : 0));
	FILE *stream;

	if (fd < 0)
		return NULL;
	stream = fdopen(fd, mode);
	if (!stream)
		close(fd);
	return stream;
}

/* @resolved is NULL, or has room for PATH_MAX bytes. */
static char *copy_path(const struct uet_view_node *node, char *resolved)
{
	if (!resolved)
		return strdup(node->path);
	return memcpy(resolved, node->path, strlen(node->path) + 1);
}

OPEN(open, (const char *path, int flags, ...), (path, flags, mode))
OPEN(open64, (const char *path, int flags, ...), (path, flags, mode))
OPEN(openat, (int dirfd, const char *path, int flags, ...),
     (dirfd, path, flags, mode))
OPEN(openat64, (int dirfd, const char *path, int flags, ...),
     (dirfd, path, flags, mode))
ANSWER(int, __open_2, (const char *path, int flags), (path, flags),
       uet_view_open(&node, flags))
ANSWER(int, __open64_2, (const char *path, int flags), (path, flags),
       uet_view_open(&node, flags))
ANSWER(int, __openat_2, (int dirfd, const char *path, int flags),
       (dirfd, path, flags), uet_view_open(&node, flags))
ANSWER(int, __openat64_2, (int dirfd, const char *path, int flags),
       (dirfd, path, flags), uet_view_open(&node, flags))
ANSWER(FILE *, fopen, (const char *path, const char *mode), (path, mode),
       open_stream(&node, mode))
ANSWER(FILE *, fopen64, (const char *path, const char *mode), (path, mode),
       open_stream(&node, mode))

ANSWER(char *, realpath, (const char *path, char *resolved), (path, resolved),
       copy_path(&node, resolved))
ANSWER(char *, __realpath_chk, (const char *path, char *resolved, size_t size),
       (path, resolved, size),
       size < PATH_MAX ? NEXT(__realpath_chk)(path, resolved, size) :
			 copy_path(&node, resolved))
ANSWER(char *, canonicalize_file_name, (const char *path), (path),
       copy_path(&node, NULL))

REDIRECT(int, stat, (const char *path, struct stat *buf), (path, buf))
REDIRECT(int, stat64, (const char *path, struct stat64 *buf), (path, buf))
REDIRECT(int, lstat, (const char *path, struct stat *buf), (path, buf))
REDIRECT(int, lstat64, (const char *path, struct stat64 *buf), (path, buf))
REDIRECT(int, fstatat,
	 (int dirfd, const char *path, struct stat *buf, int flags),
	 (dirfd, path, buf, flags))
REDIRECT(int, fstatat64,
	 (int dirfd, const char *path, struct stat64 *buf, int flags),
	 (dirfd, path, buf, flags))
REDIRECT(int, __xstat, (int abi, const char *path, struct stat *buf),
	 (abi, path, buf))
REDIRECT(int, __xstat64, (int abi, const char *path, struct stat64 *buf),
	 (abi, path, buf))
REDIRECT(int, __lxstat, (int abi, const char *path, struct stat *buf),
	 (abi, path, buf))
REDIRECT(int, __lxstat64, (int abi, const char *path, struct stat64 *buf),
	 (abi, path, buf))
REDIRECT(int, __fxstatat,
	 (int abi, int dirfd, const char *path, struct stat *buf, int flags),
	 (abi, dirfd, path, buf, flags))
REDIRECT(int, __fxstatat64,
	 (int abi, int dirfd, const char *path, struct stat64 *buf, int flags),
	 (abi, dirfd, path, buf, flags))
REDIRECT(int, statx,
	 (int dirfd, const char *path, int flags, unsigned int mask,
	  struct statx *buf),
	 (dirfd, path, flags, mask, buf))

REDIRECT(int, access, (const char *path, int mode), (path, mode))
REDIRECT(int, eaccess, (const char *path, int mode), (path, mode))
REDIRECT(int, euidaccess, (const char *path, int mode), (path, mode))
REDIRECT(int, faccessat, (int dirfd, const char *path, int mode, int flags),
	 (dirfd, path, mode, flags))

REDIRECT(ssize_t, readlink, (const char *path, char *buf, size_t len),
	 (path, buf, len))
REDIRECT(ssize_t, __readlink_chk,
	 (const char *path, char *buf, size_t len, size_t size),
	 (path, buf, len, size))
REDIRECT(ssize_t, readlinkat,
	 (int dirfd, const char *path, char *buf, size_t len),
	 (dirfd, path, buf, len))
REDIRECT(ssize_t, __readlinkat_chk,
	 (int dirfd, const char *path, char *buf, size_t len, size_t size),
	 (dirfd, path, buf, len, size))
REDIRECT(ssize_t, getxattr,
	 (const char *path, const char *name, void *value, size_t size),
	 (path, name, value, size))
REDIRECT(ssize_t, lgetxattr,
	 (const char *path, const char *name, void *value, size_t size),
	 (path, name, value, size))
REDIRECT(ssize_t, listxattr, (const char *path, char *names, size_t size),
	 (path, names, size))
REDIRECT(ssize_t, llistxattr, (const char *path, char *names, size_t size),
	 (path, names, size))
