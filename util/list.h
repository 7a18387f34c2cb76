/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Circular, doubly linked, intrusive lists. */
#ifndef UET_UTIL_LIST_H
#define UET_UTIL_LIST_H

#include "util/util.h"

/* Both a list and a member of one. A member on no list points to itself. */
struct list {
	struct list *next, *prev;
};

static inline void list_init(struct list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool list_empty(const struct list *list)
{
	return list->next == list;
}

static inline bool list_linked(const struct list *node)
{
	return node->next != node;
}

static inline void list_add_after(struct list *pos, struct list *node)
{
	node->next = pos->next;
	node->prev = pos;
	pos->next->prev = node;
	pos->next = node;
}

static inline void list_add_tail(struct list *list, struct list *node)
{
	list_add_after(list->prev, node);
}

/* Queues @node unless it is on a list already. */
static inline void list_add_once(struct list *list, struct list *node)
{
	if (!list_linked(node))
		list_add_tail(list, node);
}

/* Harmless on a node that is on no list. */
static inline void list_del(struct list *node)
{
	node->next->prev = node->prev;
	node->prev->next = node->next;
	list_init(node);
}

#define list_first(list, type, member) \
	(list_empty(list) ? NULL : container_of((list)->next, type, member))

#define list_last(list, type, member) \
	(list_empty(list) ? NULL : container_of((list)->prev, type, member))

/* The entry that holds @node, or NULL when @node is the list itself. */
#define list_entry_or_null(list, node, pos, member) \
	((node) == (list) ? NULL :                  \
			    container_of(node, __typeof__(*(pos)), member))

#define list_for_each(list, pos, member)                                      \
	for ((pos) = list_entry_or_null(list, (list)->next, pos, member);     \
	     (pos); (pos) = list_entry_or_null(list, (pos)->member.next, pos, \
					       member))

/* As list_for_each(), but the body may remove @pos. */
#define list_for_each_safe(list, pos, tmp, member)                          \
	for ((pos) = list_entry_or_null(list, (list)->next, pos, member);   \
	     (pos) && ((tmp) = list_entry_or_null(list, (pos)->member.next, \
						  pos, member),             \
		      true);                                                \
	     (pos) = (tmp))

#endif
