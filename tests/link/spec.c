// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* SPECs and UET_LINKS. */
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

static struct uet_spec spec;

static void parse_value(const char *value)
{
	char text[128];

	snprintf(text, sizeof(text), "udp:lo,key=%s", value);
	assert_int_equal(uet_spec_parse(&spec, text), 0);
}

static void assert_rejected(const char *text, const char *cause)
{
	int err;

	capture_log();
	err = uet_spec_parse(&spec, text);
	assert_logged(cause);
	assert_int_equal(err, EINVAL);
}

static void splits_kind_target_and_options(void **state)
{
	const char *text = "vfio:0000:00:04.0,addr=fd00::1/64,key=a=b";

	assert_int_equal(uet_spec_parse(&spec, text), 0);
	assert_string_equal(spec.text, text);
	assert_string_equal(spec.kind, "vfio");
	assert_string_equal(spec.target, "0000:00:04.0");
	assert_string_equal(uet_spec_string(&spec, "addr"), "fd00::1/64");
	assert_string_equal(uet_spec_string(&spec, "key"), "a=b");
	assert_null(uet_spec_string(&spec, "add"));
	assert_int_equal(uet_spec_finish(&spec), 0);
}

static void rejects_malformed_text(void **state)
{
	static const char *const cases[][2] = {
		{ "", "no kind" },
		{ "eth0", "no kind" },
		{ ":eth0", "no kind" },
		{ "udp,a=b:c", "no kind" },
		{ "udp:", "no target" },
		{ "udp:,mtu=1500", "no target" },
		{ "udp:lo,", "no name" },
		{ "udp:lo,,a=1", "no name" },
		{ "udp:lo,=1", "no name" },
		{ "udp:lo,mtu", "no value" },
		{ "udp:lo,mtu=", "no value" },
		{ "udp:lo,a=1,b=2,a=1", "\"a\" is given twice" },
		{ "udp:lo, a=1", "white space" },
		{ "udp:lo\n", "white space" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_rejected(cases[i][0], cases[i][1]);
}

static void holds_its_limits(void **state)
{
	char text[UET_SPEC_MAX_LEN + 1] = "udp:";
	int len = (int)strlen(text);

	memset(text + len, 'x', UET_SPEC_MAX_LEN - 1 - len);
	assert_int_equal(uet_spec_parse(&spec, text), 0);
	text[UET_SPEC_MAX_LEN - 1] = 'x';
	assert_rejected(text, "too long");

	len = sprintf(text, "udp:lo");
	for (int i = 0; i < UET_SPEC_MAX_OPTIONS; i++)
		len += sprintf(text + len, ",k%d=1", i);
	assert_int_equal(uet_spec_parse(&spec, text), 0);
	sprintf(text + len, ",more=1");
	assert_rejected(text, "too many options");
}

static void reads_whole_numbers(void **state)
{
	static const char *const bad[] = {
		"4",   "101",	     "-5",
		"+5",  "5x",	     "0x10",
		"5.0", "4294967301", "18446744073709551621",
	};
	uint32_t value = 9;

	parse_value("100");
	assert_int_equal(uet_spec_uint(&spec, "other", 5, 100, &value), 0);
	assert_int_equal(value, 9);
	assert_int_equal(uet_spec_uint(&spec, "key", 5, 100, &value), 0);
	assert_int_equal(value, 100);
	parse_value("4294967295");
	assert_int_equal(uet_spec_uint(&spec, "key", 0, UINT32_MAX, &value), 0);
	assert_int_equal(value, UINT32_MAX);

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		int err;

		parse_value(bad[i]);
		capture_log();
		err = uet_spec_uint(&spec, "key", 5, 100, &value);
		assert_logged("from 5 to 100");
		assert_int_equal(err, EINVAL);
	}
}

static void reads_percentages(void **state)
{
	static const struct {
		const char *text;
		uint32_t share;
	} good[] = {
		{ "0", 0 },	     { "2", 20000000 },
		{ "2%", 20000000 },  { "0.5%", 5000000 },
		{ ".25", 2500000 },  { "100.0", UET_SPEC_100_PERCENT },
		{ "0.00000019", 1 },
	};
	static const char *const bad[] = {
		"%",	 ".",	  "-1",
		"100.1", "1e2",	  "1%%",
		"nan",	 "1.2.3", "99999999999999999999999",
	};
	uint32_t share;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		parse_value(good[i].text);
		assert_int_equal(uet_spec_percent(&spec, "key", &share), 0);
		assert_int_equal(share, good[i].share);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		int err;

		parse_value(bad[i]);
		capture_log();
		err = uet_spec_percent(&spec, "key", &share);
		assert_logged("percentage");
		assert_int_equal(err, EINVAL);
	}
}

static void assert_links_variable(const char *value, const char *const *wanted)
{
	char **specs;
	size_t i;

	setenv("UET_LINKS", value, 1);
	assert_int_equal(uet_link_specs(&specs), 0);
	for (i = 0; wanted[i]; i++)
		assert_string_equal(specs[i], wanted[i]);
	assert_null(specs[i]);
	free(specs);
}

static void splits_the_variable(void **state)
{
	assert_links_variable("", (const char *[]){ NULL });
	assert_links_variable(" \t", (const char *[]){ NULL });
	assert_links_variable(" udp:a,b=c\t\n udp:d ",
			      (const char *[]){ "udp:a,b=c", "udp:d", NULL });
}

static void limits_the_links(void **state)
{
	const char *wanted[UET_MAX_LINKS + 1] = { NULL };
	char value[256];
	int len = 0, err;
	char **specs;

	for (int i = 0; i < UET_MAX_LINKS; i++) {
		wanted[i] = "udp:lo";
		len += sprintf(value + len, "udp:lo ");
	}
	assert_links_variable(value, wanted);

	sprintf(value + len, "udp:lo");
	setenv("UET_LINKS", value, 1);
	capture_log();
	err = uet_link_specs(&specs);
	assert_logged("at most 16");
	assert_int_equal(err, E2BIG);
}

static void names_what_is_wrong_with_a_link(void **state)
{
	static const char *const cases[][2] = {
		{ "tcp:lo", "unknown kind of link; begin with one of udp:" },
		{ "udp:no-such-if", "no such network interface" },
		{ "udp:longer-than-any-interface",
		  "no such network interface" },
		{ "udp:lo,ports=some", "one of: block, standard" },
		{ "udp:lo,mtu=100", "bad value for mtu" },
		{ "udp:lo,rcvbuf=1", "bad value for rcvbuf" },
		{ "udp:lo,loss=200", "bad value for loss" },
		{ "udp:lo,delay=soon", "bad value for delay" },
		{ "udp:lo,seed=x", "bad value for seed" },
		{ "udp:lo,loss=1,mut=9",
		  "\"mut\"; this link takes: ports, mtu" },
	};
	struct uet_link *link;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int err;

		capture_log();
		err = try_create(cases[i][0], &link);
		assert_logged(cases[i][1]);
		assert_int_not_equal(err, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(splits_kind_target_and_options),
		cmocka_unit_test(rejects_malformed_text),
		cmocka_unit_test(holds_its_limits),
		cmocka_unit_test(reads_whole_numbers),
		cmocka_unit_test(reads_percentages),
		cmocka_unit_test(splits_the_variable),
		cmocka_unit_test(limits_the_links),
		cmocka_unit_test(names_what_is_wrong_with_a_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
