# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(uet_ses STATIC
  accept.c atomic.c copy.c cq.c datagram.c idempotent.c initiator.c keys.c
  matching.c multicast.c qp.c read.c request.c rq.c ses.c sq.c target.c wqe.c)
target_link_libraries(uet_ses PUBLIC uet_pds)
