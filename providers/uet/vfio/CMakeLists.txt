# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pkg_check_modules(LIBPCI REQUIRED IMPORTED_TARGET GLOBAL libpci>=3.8)

add_library(uet_vfio STATIC
  device.c dma.c nic.c pci.c queue.c virtio_net.c virtqueue.c)
target_link_libraries(uet_vfio PUBLIC uet_net uet_util PRIVATE PkgConfig::LIBPCI)
