// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: load_verbs library|next|default [VERSION]
 *
 * Prints the devices, as a program that does not link libibverbs would find
 * them: through that handle, with dlvsym() if there is a VERSION.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

#define LOAD(function)                                                         \
	((__typeof__(function) *)(version ?                                    \
					  dlvsym(handle, #function, version) : \
					  dlsym(handle, #function)))

int main(int argc, char **argv)
{
	const char *version = argc > 2 ? argv[2] : NULL;
	struct ibv_device **list;
	void *handle;

	if (argc < 2)
		return 2;
	handle = dlopen("libibverbs.so.1", RTLD_NOW);
	if (!strcmp(argv[1], "next"))
		handle = RTLD_NEXT;
	else if (!strcmp(argv[1], "default"))
		handle = RTLD_DEFAULT;

	if (!LOAD(ibv_get_device_list)) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	list = LOAD(ibv_get_device_list)(NULL);
	if (!list)
		return 1;
	for (size_t i = 0; list[i]; i++)
		puts(list[i]->name);
	LOAD(ibv_free_device_list)(list);
	return 0;
}
