# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(uet_verbs STATIC
  address_space.c ah.c channel.c context.c cq.c device.c dm.c event.c lock.c
  mcast.c mr.c mw.c object.c pd.c poll.c port.c post.c qp.c qp_attr.c
  qp_transition.c ring_mem.c srq.c tags.c unsupported.c wq.c wr.c xrcd.c)
target_link_libraries(uet_verbs PUBLIC uet_engine uet_util Threads::Threads)
