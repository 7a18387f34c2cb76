// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Finding the next hop, and what happens to packets meanwhile. */
#include "host.h"
#include "util/bytes.h"

static const char *const peers[] = { "10.0.0.2", "fd00::2" };

static void run_next_timer(struct host *host)
{
	now_ns = uet_net_deadline(&host->net);
	assert_int_not_equal(now_ns, UET_NEVER);
	uet_net_poll(&host->net, now_ns);
}

static void assert_goes_to(const struct sent_frame *frame,
			   const struct host *host)
{
	assert_memory_equal(frame->bytes, &host->net.config.mac, UET_MAC_LEN);
}

/* Host one's frames must be datagrams filled with @first, @first + 1, ... */
static void assert_sent_in_order(unsigned int first, unsigned int count)
{
	struct uet_frame frame;

	assert_int_equal(one.num_sent, count);
	for (unsigned int i = 0; i < count; i++) {
		assert_int_equal(
			feed(&two, one.sent[i].bytes, one.sent[i].len, &frame),
			UET_NET_DATAGRAM);
		assert_int_equal(frame.payload[0], first + i);
	}
}

static void the_newest_packets_wait_for_the_answer(void **state)
{
	struct uet_route route = route_from(&one, "fd00::2");

	for (int i = 0; i < UET_NET_MAX_WAITING + 3; i++)
		send_udp(&one, &route, NULL, (uint8_t)i, 100);
	assert_int_equal(one.num_sent, 1);
	carry(&one, &two);
	carry(&two, &one);
	assert_sent_in_order(3, UET_NET_MAX_WAITING);
	assert_int_equal(one.dropped, 3);
}

static void nothing_overtakes_a_backlog(void **state)
{
	struct uet_route route = route_from(&one, "10.0.0.2");

	for (uint8_t i = 0; i < 4; i++)
		send_udp(&one, &route, NULL, i, 1);
	carry(&one, &two);
	one.room = 2;
	carry(&two, &one);
	assert_null(uet_net_reserve(&one.net, &route, NULL, 1));
	one.room = MAX_SENT;
	send_udp(&one, &route, NULL, 4, 1);
	assert_sent_in_order(0, 5);
}

static void room_that_is_not_committed_sends_nothing(void **state)
{
	struct uet_route route = route_from(&one, "10.0.0.2");

	assert_non_null(uet_net_reserve(&one.net, &route, NULL, 1));
	introduce("10.0.0.2");
	assert_non_null(uet_net_reserve(&one.net, &route, NULL, 1));
	send_udp(&one, &route, NULL, 9, 1);
	assert_sent_in_order(9, 1);
}

static void a_silent_neighbour_is_given_up(void **state)
{
	struct uet_route route = route_from(&one, "10.0.0.9");
	uint64_t start_ns = now_ns;

	send_udp(&one, &route, NULL, 0, 1);
	for (int i = 0; i < UET_NEIGH_PROBES; i++) {
		assert_int_equal(one.dropped, 0);
		run_next_timer(&one);
	}
	assert_int_equal(now_ns - start_ns,
			 UET_NEIGH_PROBES * UET_NEIGH_RETRY_NS);
	assert_int_equal(one.num_sent, UET_NEIGH_PROBES);
	assert_int_equal(one.dropped, 1);
	assert_int_equal(uet_net_deadline(&one.net), UET_NEVER);
}

static void an_old_entry_is_used_while_it_is_checked(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		struct uet_route route = route_from(&one, peers[i]);
		struct uet_header_cache cache = { 0 };

		reset_hosts(state);
		introduce(peers[i]);
		send_udp(&one, &route, &cache, 0, 1);
		one.num_sent = 0;
		while (uet_net_deadline(&one.net) != UET_NEVER)
			run_next_timer(&one);
		assert_int_equal(one.num_sent, 0);

		send_udp(&one, &route, &cache, 0, 1);
		assert_int_equal(one.num_sent, 2);
		assert_int_equal(carry(&one, &two), 1);

		/* With no answer, not even the cache may go on using it. */
		while (uet_net_deadline(&one.net) != UET_NEVER)
			run_next_timer(&one);
		send_udp(&one, &route, &cache, 0, 1);
		assert_int_equal(carry(&one, &two), 0);
	}
}

static void an_announcement_reaches_cached_headers(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		struct uet_route route = route_from(&one, peers[i]);
		struct uet_header_cache cache = { 0 };

		reset_hosts(state);
		introduce(peers[i]);
		send_udp(&one, &route, &cache, 0, 1);
		one.num_sent = 0;

		two.net.config.mac.bytes[4] = 0x77;
		uet_net_announce(&two.net);
		carry(&two, &one);
		assert_int_equal(one.num_sent, 0);
		send_udp(&one, &route, &cache, 0, 1);
		assert_goes_to(one.sent, &two);
	}
}

static void far_hosts_are_behind_the_gateway(void **state)
{
	struct uet_net_subnet *subnet = &one.net.config.subnets[UET_NET_IPV4];
	struct uet_route route = route_from(&one, "10.0.0.128");

	subnet->prefix_len = 96 + 25;
	send_udp(&one, &route, NULL, 0, 1);
	assert_int_equal(one.num_sent, 0);
	assert_int_equal(one.dropped, 1);

	subnet->gateway = ip("10.0.0.2");
	subnet->has_gateway = true;
	send_udp(&one, &route, NULL, 0, 1);
	carry(&one, &two);
	carry(&two, &one);
	assert_int_equal(one.num_sent, 1);
	assert_goes_to(one.sent, &two);
}

static void what_exceeds_the_mtu_is_dropped(void **state)
{
	struct uet_route route = route_from(&one, "10.0.0.2");

	introduce("10.0.0.2");
	send_udp(&one, &route, NULL, 0, 1472);
	send_udp(&one, &route, NULL, 0, 1473);
	send_udp(&one, &route, NULL, 0, UET_NET_MAX_MTU);
	assert_int_equal(carry(&one, &two), 1);
	assert_int_equal(one.dropped, 2);
}

static void strangers_do_not_push_out_a_neighbour_in_use(void **state)
{
	struct uet_neigh_table *table = &one.net.neighbours;
	struct uet_ip peer = ip("10.0.0.2"), stranger = peer;
	uint32_t epoch;

	introduce("10.0.0.2");
	epoch = table->epoch;
	for (uint32_t i = 0; i < 100000; i++) {
		put_be32(stranger.bytes + UET_IPV4_OFFSET, 0x0b000000 + i);
		uet_neigh_learn(table, &stranger, &one.net.config.mac,
				UET_NEIGH_ASKED, now_ns++);
	}
	assert_non_null(uet_neigh_find(table, &stranger));
	assert_true(uet_mac_equal(uet_neigh_use(table, &peer),
				  &two.net.config.mac));
	assert_int_equal(table->epoch, epoch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(the_newest_packets_wait_for_the_answer),
		HOST_TEST(nothing_overtakes_a_backlog),
		HOST_TEST(room_that_is_not_committed_sends_nothing),
		HOST_TEST(a_silent_neighbour_is_given_up),
		HOST_TEST(an_old_entry_is_used_while_it_is_checked),
		HOST_TEST(an_announcement_reaches_cached_headers),
		HOST_TEST(far_hosts_are_behind_the_gateway),
		HOST_TEST(what_exceeds_the_mtu_is_dropped),
		HOST_TEST(strangers_do_not_push_out_a_neighbour_in_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
