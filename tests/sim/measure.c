// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The commands that run congestion scenarios. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/commands.h"
#include "sim/scenarios.h"

/* The largest whole number that a double is sure to hold. */
#define MAX_SEED 0x1p53
#define MAX_SAMPLES 100000

struct run_options {
	struct sim_config config;
	struct sim_faults faults;
	uint64_t stall_ns;
	uint64_t sample_ns;
	uint32_t last_hop_mbps;
};

static double to_us(uint64_t ns)
{
	return (double)ns / NSEC_PER_USEC;
}

static int run_usage(void)
{
	fputs("usage: uet-sim run SCENARIO [OPTION]...\n\n"
	      "  --seed N\n"
	      "  --cc nscc|rccc|both\n"
	      "  --spray reps|oblivious|single\n"
	      "  --loss CHANCE        of each packet, from 0 to 1\n"
	      "  --burst-loss CHANCE  of each burst\n"
	      "  --stall US           a host stalls so long every 20 ms\n"
	      "  --last-hop MBPS      slow the link to the receiver\n"
	      "  --series US          print its queue and the windows so often, as CSV\n\n",
	      stderr);
	for (const struct scenario *s = scenarios; s->name; s++)
		fprintf(stderr, "  %-20s %s\n", s->name, s->title);
	return EXIT_USAGE;
}

static double number(double min, double max)
{
	char *end;
	double value = strtod(optarg, &end);

	if (end != optarg && !*end && value >= min && value <= max)
		return value;
	fprintf(stderr, "uet-sim: '%s' is not a number from %g to %g\n", optarg,
		min, max);
	exit(EXIT_USAGE);
}

static uint64_t duration_ns(void)
{
	return (uint64_t)(number(0.001, 1e6) * NSEC_PER_USEC);
}

static int choice(const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (!strcmp(optarg, names[i]))
			return i;
	fprintf(stderr, "uet-sim: '%s' is not one of:", optarg);
	for (int i = 0; names[i]; i++)
		fprintf(stderr, " %s", names[i]);
	fputc('\n', stderr);
	exit(EXIT_USAGE);
}

static bool parse_options(int argc, char **argv, struct run_options *options)
{
	static const struct option known[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "cc", required_argument, NULL, 'c' },
		{ "spray", required_argument, NULL, 'p' },
		{ "loss", required_argument, NULL, 'l' },
		{ "burst-loss", required_argument, NULL, 'b' },
		{ "stall", required_argument, NULL, 't' },
		{ "last-hop", required_argument, NULL, 'h' },
		{ "series", required_argument, NULL, 'e' },
		{ 0 },
	};
	struct uet_cc_config *cc = &options->config.host.ses.pds.cc;

	for (;;) {
		switch (getopt_long(argc, argv, "", known, NULL)) {
		case 's':
			options->config.seed = (uint64_t)number(0, MAX_SEED);
			break;
		case 'c':
			cc->algorithm = choice(uet_cc_algorithm_names);
			break;
		case 'p':
			cc->spray = choice(uet_spray_policy_names);
			break;
		case 'l':
			options->faults.loss = number(0, 1);
			break;
		case 'b':
			options->faults.burst_loss = number(0, 1);
			break;
		case 't':
			options->stall_ns = duration_ns();
			break;
		case 'h':
			options->last_hop_mbps = (uint32_t)number(1, 1e6);
			break;
		case 'e':
			options->sample_ns = duration_ns();
			break;
		case -1:
			return optind == argc;
		default:
			return false;
		}
	}
}

static void print_series(struct traffic *traffic, const struct sim_port *port,
			 uint64_t sample_ns)
{
	printf("us,queue");
	for (uint32_t i = 0; i < traffic->count; i++)
		printf(",window%u", traffic->flows[i].qp->host->index);
	putchar('\n');

	for (int n = 0; n < MAX_SAMPLES && !traffic_run(traffic, sample_ns);
	     n++) {
		printf("%.3f,%u", to_us(traffic->sim->now_ns - SIM_START_NS),
		       port->queues[SIM_DATA].bytes);
		for (uint32_t i = 0; i < traffic->count; i++)
			printf(",%u", traffic_window(&traffic->flows[i]));
		putchar('\n');
	}
}

static void print_summary(struct traffic *traffic)
{
	struct traffic_result result = scenario_finish(traffic);
	const struct sim_stats *stats = &traffic->sim->stats;
	double bits = 8.0 * traffic->count * traffic->messages *
		      traffic->message_bytes;

	printf("flows finished from %.1f to %.1f us: %.2f Gb/s in all\n",
	       to_us(result.first_ns), to_us(result.last_ns),
	       bits / (double)result.last_ns);
	printf("packets: %" PRIu64 " sent, %" PRIu64 " resent, %" PRIu64
	       " marked, %" PRIu64 " trimmed, %" PRIu64 " overflowed, %" PRIu64
	       " lost\n",
	       stats->sent, result.retransmits, stats->marked, stats->trimmed,
	       stats->queue_drops + stats->rx_buffer_drops, stats->fault_drops);
}

int cmd_run(int argc, char **argv)
{
	const struct scenario *scenario =
		argc > 1 ? scenario_find(argv[1]) : NULL;
	struct run_options options = { 0 };
	struct sim_port *last_hop;
	struct traffic *traffic;

	if (!scenario)
		return run_usage();
	options.config = scenario_config(scenario);
	if (!parse_options(argc - 1, argv + 1, &options))
		return run_usage();

	traffic = scenario_start(scenario, &options.config);
	traffic->sim->faults = options.faults;
	if (options.stall_ns)
		scenario_add_stalls(traffic, options.stall_ns);
	last_hop = sim_port(traffic->sim, SIM_TOR_DOWN, scenario->sink);
	if (options.last_hop_mbps)
		last_hop->rate_mbps = options.last_hop_mbps;

	if (options.sample_ns)
		print_series(traffic, last_hop, options.sample_ns);
	else
		print_summary(traffic);
	sim_destroy(traffic->sim);
	return EXIT_SUCCESS;
}

static void print_row(const struct scenario *scenario,
		      enum uet_spray_policy policy, double published_us)
{
	struct sim_config config = scenario_config(scenario);
	double us;

	if (published_us <= 0)
		return;
	config.host.ses.pds.cc.spray = policy;
	us = to_us(scenario_run(scenario, &config).last_ns);
	printf("| %s%s | %.1f | %.1f | %+.1f%% |\n", scenario->title,
	       policy == UET_SPRAY_SINGLE ? ", single path" : "", published_us,
	       us, 100 * (us / published_us - 1));
}

int cmd_table(int argc, char **argv)
{
	if (argc > 1) {
		fputs("usage: uet-sim table\n", stderr);
		return EXIT_USAGE;
	}
	puts("| Scenario | uet-htsim (us) | uet-core (us) | Difference |");
	puts("|---|--:|--:|--:|");
	for (const struct scenario *s = scenarios; s->name; s++)
		print_row(s, UET_SPRAY_REPS, s->published_us);
	for (const struct scenario *s = scenarios; s->name; s++)
		print_row(s, UET_SPRAY_SINGLE, s->published_single_path_us);
	return EXIT_SUCCESS;
}
