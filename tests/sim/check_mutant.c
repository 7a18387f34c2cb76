// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* uet-sim random alone, for check_mutants.cmake to plant a bug in. */
#include "sim/commands.h"

int main(int argc, char **argv)
{
	return cmd_random(argc, argv);
}
