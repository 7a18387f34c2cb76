// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the applications on the two hosts do. */
#include <infiniband/tm_types.h>

#include "fuzz/fuzz.h"
#include "ses/matching.h"

static void post_recv(struct fuzz_host *self, unsigned int kind, uint32_t room)
{
	const struct sim_mr *local = self->regions[FUZZ_LOCAL];
	uint32_t first = room / 3, end = FUZZ_LOCAL_BYTES;
	/* The second ends where the canaries begin. */
	struct uetdv_data_seg sge[] = {
		sim_seg(local, 0, first),
		sim_seg(local, end - (room - first), room - first),
	};
	struct sim_srq *const srqs[FUZZ_QPS] = {
		[FUZZ_ON_SRQ] = self->srq,
		[FUZZ_XRC] = self->xrc_srq,
		[FUZZ_TAGGED] = self->host->index ? self->tag_srq : NULL,
	};

	if (!srqs[kind]) {
		sim_post_recv(self->qps[kind], room, sge, ARRAY_SIZE(sge));
		return;
	}
	sim_post_srq_recv(srqs[kind], room, sge, ARRAY_SIZE(sge));
	if (kind == FUZZ_TAGGED)
		uet_ses_tag_op(sim_host_enter(self->host), &srqs[kind]->ses,
			       &(struct uet_tag_op){
				       .opcode = UET_TAG_ADD,
				       .mask = 1,
				       .num_sge = ARRAY_SIZE(sge),
				       .sge = { sge[0], sge[1] },
			       });
}

/* A short message asks for a rendezvous. */
static void write_tag(struct fuzz_host *self, uint32_t len)
{
	const struct uet_ses_region *source = &self->regions[FUZZ_OPEN]->ses;
	struct {
		struct ibv_tmh tmh;
		struct ibv_rvh rvh;
	} hdr = {
		.tmh.opcode =
			len <= UET_MAX_RNDV_HDR ? IBV_TMH_RNDV : IBV_TMH_EAGER,
		.rvh = { htobe64(source->iova), htobe32(source->key),
			 htobe32(16 * len) },
	};

	memcpy(self->regions[FUZZ_LOCAL]->memory + FUZZ_LOCAL_BYTES - len, &hdr,
	       min_u32(len, sizeof(hdr)));
}

static void post_send(struct fuzz_world *world, unsigned int from,
		      unsigned int kind, struct uetdv_send_wqe wqe,
		      uint32_t len)
{
	struct fuzz_host *self = &world->hosts[from];
	const struct fuzz_host *peer = &world->hosts[!from];
	struct {
		struct uetdv_atomic_seg atomic;
		struct uetdv_data_seg data;
	} tail = { .atomic.operand = 1 };
	bool atomic = wqe.opcode >= UETDV_WQE_COMP_SWAP;
	bool multicast = wqe.flags & UETDV_WQE_FENCE;

	/* On a matching SRQ, the send queue is SES's own. */
	if (kind == FUZZ_TAGGED && from)
		return;
	if (kind == FUZZ_TAGGED)
		write_tag(self, len);

	len = atomic ? sizeof(uint64_t) : len;
	tail.data =
		sim_seg(self->regions[FUZZ_LOCAL], FUZZ_LOCAL_BYTES - len, len);
	wqe.num_sge = 1;
	wqe.flags |= UETDV_WQE_SIGNALED;
	wqe.rkey = wqe.flags & UETDV_WQE_WITH_INV ?
			   peer->window.key :
			   peer->regions[FUZZ_OPEN]->ses.key;
	wqe.remote_addr =
		peer->regions[FUZZ_OPEN]->ses.iova + FUZZ_REGION_BYTES - len;
	wqe.ah = multicast ? self->multicast_ah : self->unicast_ah;
	wqe.dest = kind == FUZZ_XRC ? peer->xrc_srq->ses.num :
		   multicast	    ? UET_MULTICAST_QPN :
				      peer->qps[kind]->ses.num;
	if (atomic)
		sim_post_wqe(self->qps[kind], &wqe, &tail, sizeof(tail));
	else
		sim_post_wqe(self->qps[kind], &wqe, &tail.data,
			     sizeof(tail.data));
}

void fuzz_post_send(struct fuzz_world *world, struct fuzz_input *input)
{
	uint8_t where = fuzz_byte(input), what = fuzz_byte(input);
	struct uetdv_send_wqe wqe = {
		.opcode = UETDV_WQE_SEND + what % 8 % UETDV_WQE_ATOMIC_WRITE,
		.flags = what >> 2 & (UETDV_WQE_FENCE | UETDV_WQE_SOLICITED |
				      UETDV_WQE_WITH_IMM | UETDV_WQE_WITH_INV),
	};

	post_send(world, where & 1, where / 2 % FUZZ_QPS, wqe,
		  8U * fuzz_byte(input));
}

void fuzz_post_recv(struct fuzz_world *world, struct fuzz_input *input)
{
	uint8_t where = fuzz_byte(input);

	post_recv(&world->hosts[where & 1], where / 2 % FUZZ_QPS,
		  8U * fuzz_byte(input));
}

/* Resets either end of a connection, or both, or puts one in error. */
void fuzz_reconnect(struct fuzz_world *world, struct fuzz_input *input)
{
	unsigned int kind = fuzz_byte(input) % FUZZ_QPS;
	uint8_t how = fuzz_byte(input);

	for (int i = 0; i < FUZZ_HOSTS; i++, how >>= 2) {
		struct sim_qp *qp = world->hosts[i].qps[kind];

		if (how & 1) {
			sim_set_qp_state(qp, IBV_QPS_RESET);
			sim_start_qp(qp);
		} else if (how & 2) {
			sim_set_qp_state(qp, IBV_QPS_ERR);
		}
	}
}

static void bind_window(struct fuzz_host *self)
{
	const struct uet_ses_region *parent = &self->regions[FUZZ_LOCAL]->ses;
	const struct uetdv_send_wqe wqe = {
		.opcode = UETDV_WQE_BIND_MW,
		.rkey = self->window.key,
	};
	const struct uetdv_bind_seg bind = {
		.addr = parent->iova,
		.length = FUZZ_LOCAL_BYTES,
		.mw_rkey = self->window.key,
		.mr_lkey = parent->key,
		.access = SIM_ACCESS_ALL,
	};

	sim_post_wqe(self->qps[FUZZ_RUD], &wqe, &bind, sizeof(bind));
}

/* Work of each sort that @kind allows, from both ends. */
static void post_each_sort(struct fuzz_world *world, unsigned int kind)
{
	uint8_t first = UETDV_WQE_SEND, last = UETDV_WQE_COMP_SWAP;

	if (kind == FUZZ_RUDI)
		first = UETDV_WQE_RDMA_WRITE;
	if (kind == FUZZ_RUDI || kind == FUZZ_UC)
		last = first + 1;
	if (kind == FUZZ_UD)
		last = first;

	for (int i = 0; i < FUZZ_HOSTS; i++)
		for (uint8_t opcode = first; opcode <= last; opcode++)
			post_send(world, i, kind,
				  (struct uetdv_send_wqe){ .opcode = opcode },
				  2 * FUZZ_MTU + 8);
}

void fuzz_start_work(struct fuzz_world *world, unsigned int kind, bool busy)
{
	for (int i = 0; i < FUZZ_HOSTS; i++)
		post_recv(&world->hosts[i], kind, 4 * FUZZ_MTU);
	if (!busy)
		return;
	for (int i = 0; i < FUZZ_HOSTS && kind == FUZZ_RUD; i++)
		bind_window(&world->hosts[i]);
	post_each_sort(world, kind);
}
