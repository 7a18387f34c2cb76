// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The vfio: link: our own IP stack, on a NIC that this process drives. */
#include <stdlib.h>

#include "link/common.h"
#include "link/kinds.h"
#include "link/vfio_options.h"
#include "vfio/nic.h"

/*
 * No interrupt says that a full ring has drained, so we look, ever less often.
 */
#define MIN_TX_WAIT_NS (20 * NSEC_PER_USEC)
#define MAX_TX_WAIT_NS (10 * NSEC_PER_MSEC)

/* A path costs nothing to change, but a doorbell is worth sharing. */
#define BURST_PACKETS 16
#define BURST_BYTES (64 << 10)

_Static_assert(UET_LINK_MAX_PACKET <= UET_NET_MAX_MTU,
	       "every packet gets room");
_Static_assert(UET_LINK_MAX_GROUPS <= UET_NET_MAX_GROUPS, "joins never fail");

struct vfio_link {
	struct uet_link link;
	struct uet_pci_function pci;
	struct uet_net_config config;

	/* From start() to stop(). */
	struct uet_nic *nic;
	struct uet_net *net;
	struct uet_net_port port;
	bool up;
	uint16_t first_pid;
	uint16_t num_pids;
	uint64_t now_ns;      /* as last told */
	uint64_t tx_wait_ns;  /* for the next time that the ring is full */
	uint64_t tx_retry_ns; /* UET_NEVER unless it was found full */
};

static struct vfio_link *to_vfio(struct uet_link *link)
{
	return container_of(link, struct vfio_link, link);
}

static void ring_doorbell(struct vfio_link *vfio)
{
	if (uet_nic_tx_flush(vfio->nic))
		vfio->link.counters->tx_bursts++;
}

static uint8_t *port_reserve(struct uet_net_port *port)
{
	struct vfio_link *vfio = container_of(port, struct vfio_link, port);
	uint8_t *frame = uet_nic_tx_reserve(vfio->nic);

	if (likely(frame)) {
		vfio->tx_wait_ns = MIN_TX_WAIT_NS;
		return frame;
	}
	ring_doorbell(vfio);
	if (vfio->tx_retry_ns == UET_NEVER) {
		vfio->tx_retry_ns = vfio->now_ns + vfio->tx_wait_ns;
		vfio->tx_wait_ns =
			min_u64(2 * vfio->tx_wait_ns, MAX_TX_WAIT_NS);
	}
	return NULL;
}

static void port_commit(struct uet_net_port *port, uint32_t len)
{
	struct vfio_link *vfio = container_of(port, struct vfio_link, port);

	if (!uet_nic_tx_commit(vfio->nic, len))
		vfio->link.counters->tx_dropped++;
}

static void vfio_destroy(struct uet_link *link)
{
	free(to_vfio(link));
}

static struct uet_nic_link refresh_state(struct vfio_link *vfio)
{
	struct uet_nic_link state = uet_nic_link_state(vfio->nic);

	if (state.up && !vfio->up) {
		uet_net_announce(vfio->net);
		ring_doorbell(vfio);
	}
	vfio->up = state.up;
	return state;
}

static int vfio_query(struct uet_link *link, struct uet_link_attr *attr)
{
	struct vfio_link *vfio = to_vfio(link);
	const struct uet_net_config *config = &vfio->config;
	/*
	 * Only its owner can ask the NIC, and programs shun a port that is
	 * down.
	 */
	struct uet_nic_link state = { .up = true };

	if (vfio->nic)
		state = refresh_state(vfio);
	*attr = (struct uet_link_attr){
		.up = state.up,
		.speed_mbps = state.speed_mbps,
		.mtu = config->mtu,
		.vlan = config->vlan,
	};
	memcpy(attr->mac, &config->mac, sizeof(attr->mac));
	for (int family = 0; family < UET_NET_FAMILIES; family++)
		if (config->subnets[family].present)
			attr->addrs[attr->num_addrs++] =
				config->subnets[family].addr;
	return 0;
}

static int vfio_watch(struct uet_link *link)
{
	const struct uet_nic *nic = to_vfio(link)->nic;

	return nic ? uet_nic_link_fd(nic) : -1;
}

static int vfio_start(struct uet_link *link)
{
	struct vfio_link *vfio = to_vfio(link);
	int err;

	vfio->net = malloc(sizeof(*vfio->net));
	if (!vfio->net)
		return uet_link_no_memory();
	err = uet_nic_open(&vfio->pci, vfio->config.mtu, &vfio->nic);
	if (err) {
		free(vfio->net);
		return err;
	}

	vfio->config.mac = vfio->nic->mac;
	uet_net_init(vfio->net, &vfio->config, &vfio->port,
		     &link->counters->tx_dropped, uet_link_random());
	vfio->first_pid = (uint16_t)(uet_link_random() % link->ports.pids);
	vfio->num_pids = 0;
	vfio->tx_retry_ns = UET_NEVER;
	vfio->tx_wait_ns = MIN_TX_WAIT_NS;
	vfio->up = false;
	refresh_state(vfio);

	/* A packet takes a whole slot, however short it is. */
	link->rx_capacity = uet_nic_rx_capacity(vfio->nic) * UET_RX_PACKET_COST;
	link->burst_bytes = BURST_BYTES;
	link->burst_packets = BURST_PACKETS;
	link->rx_fd = uet_nic_rx_fd(vfio->nic);
	return 0;
}

static void vfio_stop(struct uet_link *link, bool forked)
{
	struct vfio_link *vfio = to_vfio(link);

	uet_nic_close(vfio->nic, forked);
	free(vfio->net);
	vfio->nic = NULL;
	link->rx_fd = -1;
}

/*
 * All the ports are ours. The random start keeps what is still on its way to
 * the NIC's last owner from reaching this one.
 */
static int vfio_claim_pid(struct uet_link *link, uint16_t *pid)
{
	struct vfio_link *vfio = to_vfio(link);

	*pid = (vfio->first_pid + vfio->num_pids++) % link->ports.pids;
	return 0;
}

static int vfio_set_multicast(struct uet_link *link, const struct uet_ip *group,
			      bool member)
{
	return uet_net_set_multicast(to_vfio(link)->net, group, member);
}

static uint8_t *vfio_tx_reserve(struct uet_link *link,
				const struct uet_route *route,
				struct uet_header_cache *cache, uint32_t len)
{
	return uet_net_reserve(to_vfio(link)->net, route, cache, len);
}

static void vfio_tx_commit(struct uet_link *link)
{
	uet_net_commit(to_vfio(link)->net);
}

static void vfio_tx_flush(struct uet_link *link, uint64_t now_ns)
{
	struct vfio_link *vfio = to_vfio(link);

	vfio->now_ns = now_ns;
	uet_net_poll(vfio->net, now_ns);
	ring_doorbell(vfio);
}

static bool is_open_port(const struct vfio_link *vfio,
			 const struct uet_route *route)
{
	const struct uet_port_plan *plan = &vfio->link.ports;
	int pid;

	if (plan->standard || uet_ip_is_multicast(&route->dst))
		return route->dport == UET_UDP_PORT;
	pid = uet_port_pid(plan, route->dport);
	return pid >= 0 && !uet_port_path(plan, route->dport) &&
	       (pid + plan->pids - vfio->first_pid) % plan->pids <
		       vfio->num_pids;
}

/* Returns whether the frame is a UET packet for us, and so in *@burst. */
static bool accept_frame(struct vfio_link *vfio, const uint8_t *data,
			 uint32_t len, struct uet_rx_burst *burst)
{
	struct uet_frame frame;
	enum uet_net_verdict verdict =
		uet_net_receive(vfio->net, data, len, vfio->now_ns, &frame);

	if (verdict == UET_NET_CONSUMED)
		return false;
	if (verdict != UET_NET_DATAGRAM || !frame.len ||
	    !is_open_port(vfio, &frame.route)) {
		vfio->link.counters->rx_dropped++;
		return false;
	}
	*burst = (struct uet_rx_burst){
		.route = frame.route,
		.data = frame.payload,
		.len = frame.len,
		.seg_len = frame.len,
	};
	return true;
}

static unsigned int vfio_receive(struct uet_link *link, uint64_t now_ns,
				 struct uet_rx_burst *bursts, unsigned int max)
{
	struct vfio_link *vfio = to_vfio(link);
	unsigned int count = 0;

	vfio->now_ns = now_ns;
	if (now_ns >= vfio->tx_retry_ns)
		vfio->tx_retry_ns = UET_NEVER;

	/* Frames for others must not hide ours; a flood must not hold us. */
	uet_nic_rx_recycle(vfio->nic);
	for (int seen = 0; count < max && seen < UET_NIC_MAX_SLOTS; seen++) {
		uint32_t len;
		const uint8_t *data = uet_nic_rx_next(vfio->nic, &len);

		if (!data)
			break;
		count += accept_frame(vfio, data, len, &bursts[count]);
		if (!count && uet_nic_rx_batch_is_out(vfio->nic))
			uet_nic_rx_recycle(vfio->nic);
	}
	if (!count)
		uet_nic_rx_quiet(vfio->nic);
	link->counters->rx_bursts += count;

	/* Answers to ARP and the like, and what they have set free. */
	vfio_tx_flush(link, now_ns);
	return count;
}

static uint64_t vfio_deadline(struct uet_link *link)
{
	const struct vfio_link *vfio = to_vfio(link);

	return min_u64(vfio->tx_retry_ns, uet_net_deadline(vfio->net));
}

static void vfio_set_wakeups(struct uet_link *link, bool on)
{
	uet_nic_set_wakeups(to_vfio(link)->nic, on);
}

static const struct uet_link_ops vfio_ops = {
	.destroy = vfio_destroy,
	.query = vfio_query,
	.watch = vfio_watch,
	.start = vfio_start,
	.stop = vfio_stop,
	.claim_pid = vfio_claim_pid,
	.set_multicast = vfio_set_multicast,
	.tx_reserve = vfio_tx_reserve,
	.tx_commit = vfio_tx_commit,
	.tx_flush = vfio_tx_flush,
	.receive = vfio_receive,
	.deadline = vfio_deadline,
	.set_wakeups = vfio_set_wakeups,
};

static int configure(struct vfio_link *vfio, struct uet_spec *spec)
{
	int err;

	if (!uet_pci_parse_address(spec->target, &vfio->pci.address)) {
		uet_spec_error(
			spec,
			"malformed PCI address; write it as `lspci -D` does, like 0000:01:00.0");
		return EINVAL;
	}
	err = uet_vfio_take_options(spec, &vfio->config);
	return err ? err : uet_nic_check(&vfio->pci);
}

int uet_vfio_create(struct uet_spec *spec, struct uet_link **link)
{
	struct vfio_link *vfio = calloc(1, sizeof(*vfio));
	int err;

	if (!vfio)
		return uet_link_no_memory();
	err = configure(vfio, spec);
	if (err) {
		free(vfio);
		return err;
	}
	vfio->link.ops = &vfio_ops;
	vfio->link.deaf_to_own_multicast = true;
	vfio->link.rx_fd = -1;
	vfio->port = (struct uet_net_port){ port_reserve, port_commit };
	*link = &vfio->link;
	return 0;
}
