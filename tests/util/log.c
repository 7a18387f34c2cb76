// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the log writes, read back from a socket that keeps each write apart. */
#include "property.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/log.h"

#define MAX_TEXT 3000
#define KEPT 2047
#define MAX_LINE (4 * MAX_TEXT)

/* Returns the length of the one write, or 0 if there was none. */
static size_t capture(enum uet_log_level level, const char *text, char *line)
{
	int saved = dup(STDERR_FILENO), errno_after, pair[2];
	ssize_t len;

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	dup2(pair[0], STDERR_FILENO);
	errno = EDOM;
	uet_log(level, "%s", text);
	errno_after = errno;
	dup2(saved, STDERR_FILENO);
	close(saved);
	close(pair[0]);

	assert_int_equal(errno_after, EDOM);
	len = read(pair[1], line, MAX_LINE);
	assert_int_equal(read(pair[1], &(char){ 0 }, 1), 0);
	close(pair[1]);
	return (size_t)len;
}

static size_t escape(char *line, const char *text)
{
	static const char digits[] = "0123456789abcdef";
	char *end = stpcpy(line, "uet: ");

	for (size_t i = 0; i < KEPT && text[i]; i++) {
		uint8_t byte = (uint8_t)text[i];

		if (byte >= ' ' && byte != 0x7f) {
			*end++ = text[i];
			continue;
		}
		end = stpcpy(end, "\\x");
		*end++ = digits[byte / 16];
		*end++ = digits[byte % 16];
	}
	*end++ = '\n';
	return (size_t)(end - line);
}

static void check_text(struct uet_rng *rng)
{
	char text[MAX_TEXT] = { 0 }, line[MAX_LINE], expected[MAX_LINE];
	uint32_t highest = uet_rng_below(rng, 2) ? UINT8_MAX : ' ' - 1;
	size_t len = uet_rng_below(rng, MAX_TEXT);

	for (size_t i = 0; i < len; i++)
		text[i] = (char)(1 + uet_rng_below(rng, highest));
	len = escape(expected, text);
	assert_int_equal(capture(UET_LOG_ERROR, text, line), len);
	assert_memory_equal(line, expected, len);
}

static void any_text_is_one_line_in_one_write(void **state)
{
	unsetenv("UET_LOG");
	for_seeds(300, check_text);
}

static void the_variable_chooses_the_levels(void **state)
{
	static const struct {
		const char *value;
		enum uet_log_level highest;
	} cases[] = {
		{ "none", UET_LOG_NONE },   { "error", UET_LOG_ERROR },
		{ "warn", UET_LOG_WARN },   { "Info", UET_LOG_INFO },
		{ "DEBUG", UET_LOG_DEBUG }, { "", UET_LOG_WARN },
		{ "loud", UET_LOG_WARN },
	};
	char line[MAX_LINE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		setenv("UET_LOG", cases[i].value, 1);
		for (unsigned int level = UET_LOG_ERROR; level <= UET_LOG_DEBUG;
		     level++)
			assert_int_equal(capture(level, "text", line) != 0,
					 level <= cases[i].highest);
	}
}

static void a_closed_stderr_leaves_errno_alone(void **state)
{
	int saved = dup(STDERR_FILENO), errno_after;

	unsetenv("UET_LOG");
	close(STDERR_FILENO);
	errno = EDOM;
	uet_err("text");
	errno_after = errno;
	dup2(saved, STDERR_FILENO);
	close(saved);
	assert_int_equal(errno_after, EDOM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_text_is_one_line_in_one_write),
		cmocka_unit_test(the_variable_chooses_the_levels),
		cmocka_unit_test(a_closed_stderr_leaves_errno_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
