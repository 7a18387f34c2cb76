/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_UTIL_LOG_H
#define UET_UTIL_LOG_H

#include <stdbool.h>

enum uet_log_level {
	UET_LOG_NONE,
	UET_LOG_ERROR,
	UET_LOG_WARN,
	UET_LOG_INFO,
	UET_LOG_DEBUG,
};

/* Whether the UET_LOG variable (default "warn") lets @level through. */
bool uet_log_enabled(enum uet_log_level level);

/*
 * Writes "uet: MESSAGE" to stderr as one line, in one write, and keeps errno.
 * Control characters are escaped, so arguments may hold anybody's text.
 */
void uet_log(enum uet_log_level level, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#define uet_err(...) uet_log(UET_LOG_ERROR, __VA_ARGS__)
#define uet_warn(...) uet_log(UET_LOG_WARN, __VA_ARGS__)
#define uet_info(...) uet_log(UET_LOG_INFO, __VA_ARGS__)
#define uet_debug(...) uet_log(UET_LOG_DEBUG, __VA_ARGS__)

#endif
