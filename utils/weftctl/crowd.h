/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Many simulated mounts. Each has a member for each MDT, with a connection and a session of its
 * own, which it renews, and which answers recalls and reclaims after a restart. The crowd's lock
 * covers everything, and is held in the callbacks.
 */
#ifndef WEFTCTL_CROWD_H
#define WEFTCTL_CROWD_H

#include <pthread.h>
#include <weft/wire_mdt.h>

#include "utils/weftctl/admin.h"

struct weftctl_crowd;

struct weftctl_message {
	struct wnet_request request;
	struct weft_writer body;
	bool busy;
	__u64 room[64];
};

struct weftctl_member {
	struct weftctl_crowd *crowd;
	struct wnet_peer *peer;
	uint32_t mdt;
	uint64_t session, last_seq, next_ino, end_ino;
	bool is_open, is_away, must_renew;
	uint64_t renew_ms;
	struct weftctl_message work, upkeep, giving;
	__u64 upkeep_reply[16];
	__le64 first_seq; /* of the MDT that it is reclaiming from */

	struct weft_holding *held;
	size_t nr_held;
	struct weft_writer returns; /* that wait for the next RETURN */
	bool returns_are_due;
};

struct weftctl_crowd {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	const struct weftctl_admin *admin;
	struct wnet_node *node;
	struct weftctl_member *members;
	size_t count; /* of mounts */
	size_t nr_members;
	bool keeps_leases; /* else each inode is forgotten once it has been seen */
	int error; /* the first */
	uint32_t failed_mdt;
	size_t nr_busy; /* messages */
	size_t nr_away; /* members that have lost their connection, and not yet been renewed */
	uint64_t nr_answers, nr_recalls, nr_reclaims;

	void (*answered)(struct weftctl_member *member);
	void (*reconnected)(struct weftctl_member *member);
	void (*recovered)(struct weftctl_member *member);
};

/* The count and the callbacks are set, and all MDTs are up. Returns 0 or an error. */
int weftctl_crowd_create(struct weftctl_crowd *crowd, const struct weftctl_admin *admin);
/* Without the lock. */
void weftctl_crowd_destroy(struct weftctl_crowd *crowd);
/* Renews what is due, and waits a moment for a change. */
void weftctl_crowd_wait(struct weftctl_crowd *crowd);

/* @which is a place in admin->mdts. */
static inline struct weftctl_member *weftctl_crowd_member(const struct weftctl_crowd *crowd,
							  size_t who, size_t which)
{
	return &crowd->members[who * crowd->admin->nr_mdts + which];
}

static inline size_t weftctl_member_mount(const struct weftctl_member *member)
{
	return (member - member->crowd->members) / member->crowd->admin->nr_mdts;
}

/* This ends the crowd's work. */
void weftctl_member_fail(struct weftctl_member *member, int error);
/* Begins the member's one piece of work, and returns its first record's zeroed fixed part. */
void *weftctl_member_begin(struct weftctl_member *member, enum weft_opcode opcode,
			   unsigned int type, size_t size, const char *tail);
void weftctl_member_begin_session(struct weftctl_member *member, enum weft_session_verb verb);
void weftctl_member_send(struct weftctl_member *member);
/* Sends what it has forgotten. */
void weftctl_member_flush(struct weftctl_member *member);

#endif
