// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An ordinary verbs program: prints each device with the state of its port. */
#include <infiniband/verbs.h>
#include <stdio.h>

int main(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int status = !list;

	for (size_t i = 0; !status && list[i]; i++) {
		struct ibv_context *context = ibv_open_device(list[i]);
		struct ibv_port_attr port;

		status = !context || ibv_query_port(context, 1, &port);
		/* libuet has neither of these two: they are the system's. */
		if (!status)
			printf("%s %s\n", ibv_get_device_name(list[i]),
			       ibv_port_state_str(port.state));
		if (context)
			ibv_close_device(context);
	}
	if (list)
		ibv_free_device_list(list);
	return status;
}
