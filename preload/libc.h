/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * For files that define the C library's functions. Include it first: with these
 * macros set, the library's headers rename them, or define them inline.
 */
#ifndef UET_PRELOAD_LIBC_H
#define UET_PRELOAD_LIBC_H

#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef _TIME_BITS

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* What fortified programs call. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int dirfd, const char *path, int flags);
int __openat64_2(int dirfd, const char *path, int flags);
char *__realpath_chk(const char *path, char *resolved, size_t size);
ssize_t __readlink_chk(const char *path, char *buf, size_t len, size_t size);
ssize_t __readlinkat_chk(int dirfd, const char *path, char *buf, size_t len,
			 size_t size);

/* What programs built before glibc 2.33 call. */
int __xstat(int abi, const char *path, struct stat *buf);
int __xstat64(int abi, const char *path, struct stat64 *buf);
int __lxstat(int abi, const char *path, struct stat *buf);
int __lxstat64(int abi, const char *path, struct stat64 *buf);
int __fxstatat(int abi, int dirfd, const char *path, struct stat *buf,
	       int flags);
int __fxstatat64(int abi, int dirfd, const char *path, struct stat64 *buf,
		 int flags);

#endif
