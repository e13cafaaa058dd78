// SPDX-License-Identifier: GPL-2.0-or-later
/* Telling the MGS where a target is, and learning the target's index. */
#include <poll.h>
#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/query.h"
#include "servers/weftd.h"

#define RETRY_MS 250

struct registration {
	struct wnet_request request;
	int doorbell;
	__u64 body[4096 / 8];
	__u64 reply[WEFT_ENTRY_REPLY / 8];
};

int weftd_wait_for(struct weftd *weftd, int doorbell, int timeout_ms)
{
	struct pollfd events[] = { { weftd->signals, POLLIN, 0 }, { doorbell, POLLIN, 0 } };
	eventfd_t rung;

	while (poll(events, ARRAY_SIZE(events), timeout_ms) < 0)
		if (errno != EINTR)
			weft_fatal("cannot wait: %m");
	if (events[0].revents)
		return -EINTR;
	if (events[1].revents)
		eventfd_read(doorbell, &rung);
	return 0;
}

int weftd_mgs_addrs(const struct weftd *weftd, const struct weftd_target *target,
		    struct wnet_addr addrs[WNET_MAX_ADDRS])
{
	static const __u8 loopback[WEFT_IP_SIZE] = { [10] = 0xff, 0xff, 127, 0, 0, 1 };
	int others = 0;

	if (!weftd->mgt)
		return weft_addrs_resolve("the MGS's address",
					  weftd->mgs ?: target->directory->label.mgs, addrs,
					  WNET_MAX_ADDRS);

	addrs[0] = weftd->listen[0];
	if (weft_ip_is_any(addrs[0].ip))
		memcpy(addrs[0].ip, loopback, sizeof(loopback));
	/* For when this MGS alone has lost etcd. */
	if (weftd->mgs && weft_label_has_etcd(&weftd->mgt->directory->label))
		others = weft_addrs_resolve("--mgs", weftd->mgs, addrs + 1, WNET_MAX_ADDRS - 1);
	return others < 0 ? others : 1 + others;
}

static void answered(struct wnet_request *request)
{
	eventfd_write(container_of(request, struct registration, request)->doorbell, 1);
}

static bool has_registered(const struct weft_label *label)
{
	static const __u8 none[WEFT_UUID_SIZE];

	return memcmp(label->fs_uuid, none, WEFT_UUID_SIZE);
}

static void apply(const struct weftd *weftd, const struct weft_label *label,
		  struct weft_writer *writer)
{
	struct weft_applicant *applicant =
		weft_write(writer, WEFT_REC_APPLICANT, sizeof(*applicant), NULL, 0);

	memcpy(applicant->domain, weftd->domain, sizeof(applicant->domain));
	if (label->is_replica)
		applicant->flags = cpu_to_le32(has_registered(label) ? WEFT_APPLICANT_IS_MEMBER :
								       WEFT_APPLICANT_JOINS);
}

static void prepare(const struct weftd *weftd, const struct weftd_target *target,
		    struct registration *call)
{
	struct weft_writer writer = weft_begin_request(call->body, sizeof(call->body));
	const struct wnet_addr *addrs = weftd->nr_advertise ? weftd->advertise : weftd->listen;
	unsigned int count = weftd->nr_advertise ?: weftd->nr_listen;
	const struct weft_label *label = &target->directory->label;
	struct weft_target_info *info;
	struct weft_map *map;

	map = weft_write(&writer, WEFT_REC_MAP, sizeof(*map), NULL, 0);
	memcpy(map->uuid, label->fs_uuid, WEFT_UUID_SIZE);
	info = weft_write(&writer, WEFT_REC_TARGET, sizeof(*info), addrs, count * sizeof(*addrs));
	memcpy(info->uuid, label->uuid, WEFT_UUID_SIZE);
	info->target = cpu_to_le32(target->config.target);
	if (target != weftd->mgt)
		apply(weftd, label, &writer);
	weft_write_interfaces(&writer);
	call->doorbell = weftd->doorbell;
	call->request = (struct wnet_request){
		.service = WEFT_TARGET(WEFT_MGT, 0),
		.opcode = WEFT_OP_REGISTER,
		.body = call->body,
		.body_size = writer.used,
		.reply = call->reply,
		.reply_room = sizeof(call->reply),
		.done = answered,
	};
}

/* Hosts and their networks come up in any order. */
static bool may_pass(int error)
{
	return error == -ECONNREFUSED || error == -ECONNRESET || error == -ECONNABORTED ||
	       error == -EPIPE || error == -ENOTCONN || error == -ETIMEDOUT ||
	       error == -EHOSTUNREACH || error == -EHOSTDOWN || error == -ENETUNREACH ||
	       error == -ENETDOWN || error == -EADDRNOTAVAIL || error == -WNET_EHUNGUP ||
	       error == -ENODEV;
}

/* This host's boot, and logins, must not wait for another host. */
static void tell_of_wait(const struct weftd_target *target, const char *mgs, int error)
{
	if (error == -ENODEV) {
		weft_log("waiting for %s to register, since %s is to be a replica of it",
			 target->name, target->directory->path);
		sd_notifyf(0, "READY=1\nSTATUS=waiting for %s", target->name);
	} else {
		weft_log("waiting for the MGS at %s: %s", mgs, weft_query_strerror(error));
		sd_notifyf(0, "READY=1\nSTATUS=waiting for the MGS at %s", mgs);
	}
}

static const char *explain(int error, bool is_replica)
{
	switch (error) {
	case -WEFT_ENOTARGET:
		return "the weftd there has no MGT";
	case -EEXIST:
		return is_replica ? "the MGS is too old for replicas" :
				    "another target already has that index";
	case -WEFT_EUNLISTED:
		return "it is a replica, and may be behind, but the map knows of none: see --forget-replicas";
	case -EUSERS:
		return "that target has three replicas: see weftctl replica remove";
	case -ENOTEMPTY:
		return "it would displace that target's replicas, which are newer: add one with weftctl format --replica-of, or if all are lost see weftctl replica remove --force";
	case -ENOPKG:
		return "that target's weftd is too old for replicas";
	case -EXDEV:
		return "it belongs to another filesystem of the same name";
	case -EINVAL:
		return "the MGS knows it by another index, or refuses its addresses";
	case -EDESTADDRREQ:
		return "it listens only on loopback addresses, which other hosts cannot reach";
	case -EPERM:
		return "its key is restricted, and a server needs a full one";
	case -EUCLEAN:
		return "its map cannot be served";
	case -ENOSPC:
		return "no index is free";
	default:
		return wnet_strerror(error);
	}
}

/* An MGS from before replicas would let the first of them serve, however far behind it is. */
static int check_listed(const struct weftd_target *target, const struct registration *call)
{
	bool is_listed = weft_find(call->reply, call->request.reply_size, WEFT_REC_REPLICAS, 0);

	return is_listed || !target->directory->label.is_replica || target == target->weftd->mgt ?
		       0 :
		       -WEFT_EUNLISTED;
}

static int call_mgs(struct weftd *weftd, struct weftd_target *target,
		    const struct wnet_peer_config *config, struct registration *call)
{
	char text[WEFT_ADDRS_TEXT_SIZE];
	struct wnet_peer *peer;
	int error, told = 0;

	weft_addrs_format(config->addrs, config->nr_addrs, text);
	while (!(error = wnet_peer_create(weftd->node, config, &peer))) {
		prepare(weftd, target, call);
		wnet_submit(peer, &call->request);
		error = weftd_wait(weftd, -1);
		wnet_peer_destroy(peer);
		error = error ?: call->request.status ?: check_listed(target, call);
		if (error == -WEFT_EUNLISTED && weftd->forgets_replicas) {
			weft_log("%s is no longer a replica, and is served as it is", target->name);
			target->directory->label.is_replica = false;
			error = weft_label_update(target->directory->path,
						  &target->directory->label);
			if (!error)
				continue;
		}
		if (!may_pass(error))
			break;
		if (error != told)
			tell_of_wait(target, text, error);
		told = error;
		if (weftd_wait(weftd, RETRY_MS))
			return -EINTR;
	}
	target->removed = error == -WEFT_EREMOVED;
	if (target->removed && target->directory->label.is_replica)
		weft_log("not serving %s: it is no longer a replica of %s", target->directory->path,
			 target->name);
	else if (target->removed)
		weft_log("not serving %s: %s was removed from filesystem %s",
			 target->directory->path, target->name, target->directory->label.fs);
	else if (error && error != -EINTR)
		weft_log("cannot register %s, %s of filesystem %s, with the MGS at %s: %s",
			 target->directory->path, target->name, target->directory->label.fs, text,
			 explain(error, target->directory->label.is_replica));
	return error;
}

static int adopt(struct weftd_target *target, const struct registration *call)
{
	struct weft_label *label = &target->directory->label;
	unsigned int kind = WEFT_TARGET_KIND(target->config.target), index;
	struct weft_reader reply = weft_reader(call->reply, call->request.reply_size);
	const struct weft_map *map;

	map = weft_find(call->reply, call->request.reply_size, WEFT_REC_MAP, sizeof(*map));
	if (!map || !weft_map_entry_read(&reply, &target->entry))
		return weft_fail(-EPROTO, "the MGS's answer to a registration is malformed");
	if (le64_to_cpu(map->required_features) & ~(__u64)WEFT_FEATURES)
		return weft_fail(-EPROTONOSUPPORT, "filesystem %s needs a newer weftd", label->fs);
	index = WEFT_TARGET_INDEX(target->entry.target);
	if (label->index == index && !memcmp(label->fs_uuid, map->uuid, WEFT_UUID_SIZE))
		return 0;
	label->index = index;
	memcpy(label->fs_uuid, map->uuid, WEFT_UUID_SIZE);
	target->config.target = WEFT_TARGET(kind, index);
	weft_target_name(target->config.target, target->name);
	return weft_label_update(target->directory->path, label);
}

int weftd_register(struct weftd *weftd, struct weftd_target *target)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	struct wnet_peer_config config = { .addrs = addrs,
					   .alternatives = true,
					   .fail_fast = true };
	int count = weftd_mgs_addrs(weftd, target, addrs);
	struct registration call = {};
	int error;

	if (count < 0)
		return count;
	config.nr_addrs = count;
	error = call_mgs(weftd, target, &config, &call);
	return target->removed ? 0 : error ?: adopt(target, &call);
}
