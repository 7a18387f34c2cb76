// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "util/util.h"

#define MAX_MESSAGE 2048
#define PREFIX "uet: "

bool uet_log_enabled(enum uet_log_level level)
{
	static const char *const names[] = {
		[UET_LOG_NONE] = "none",   [UET_LOG_ERROR] = "error",
		[UET_LOG_WARN] = "warn",   [UET_LOG_INFO] = "info",
		[UET_LOG_DEBUG] = "debug",
	};
	const char *wanted = getenv("UET_LOG");

	for (size_t i = 0; wanted && i < ARRAY_SIZE(names); i++)
		if (!strcasecmp(wanted, names[i]))
			return level <= i;
	return level <= UET_LOG_WARN;
}

void uet_log(enum uet_log_level level, const char *format, ...)
{
	char line[sizeof(PREFIX) + MAX_MESSAGE * (sizeof("\\x00") - 1)];
	char message[MAX_MESSAGE];
	size_t len = strlen(PREFIX);
	int saved_errno = errno;
	va_list args;

	if (!uet_log_enabled(level))
		return;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	memcpy(line, PREFIX, sizeof(PREFIX));
	for (const unsigned char *c = (unsigned char *)message; *c; c++) {
		if (*c < ' ' || *c == 0x7f)
			len += (size_t)sprintf(line + len, "\\x%02x", *c);
		else
			line[len++] = (char)*c;
	}
	line[len++] = '\n';

	/* Not stdio: the application may hold its lock, or have forked. */
	while (write(STDERR_FILENO, line, len) < 0 && errno == EINTR)
		;
	errno = saved_errno;
}
