// SPDX-License-Identifier: GPL-2.0-or-later
/* weftd serves the targets of one filesystem. */
#include <getopt.h>
#include <jemalloc/jemalloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/key.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "servers/weftd.h"
#include "utils/common/number.h"

/* A build with sanitizers has their allocator. */
#pragma weak mallctl

#define MIN_LEASE 2
#define MAX_LEASE 3600

static const char usage[] =
	"Usage: weftd [OPTION]... DIR...\n"
	"Serves the targets in each DIR, in the foreground.\n\n"
	"  --config FILE     lines of 'OPTION = VALUE' and 'target = DIR'\n"
	"  --listen ADDR     HOST[:PORT][@tcp|@rdma]; may be repeated. Default: every address\n"
	"  --key FILE        the filesystem's key. Default: /etc/weft/NAME.key\n"
	"  --advertise ADDR  where clients reach this weftd, if that is not where it listens\n"
	"  --mgs ADDR        the MGS, if it has moved since the targets were formatted;\n"
	"                    beside an MGT in etcd, the other MGSs\n"
	"  --domain NAME     what fails together with this host, such as a rack. Default: its name\n"
	"  --lease SECONDS   how long an MDT waits for a silent client. Default: 30\n"
	"  --cache SIZE      the memory of each MDT, apart from its clients' leases. Default: 1G\n"
	"  --metrics ADDR    HOST:PORT on which to serve /metrics to Prometheus. Default: none\n"
	"  --forget-keys     on the MGS: accept only its own key, though the filesystem has others\n"
	"  --forget-replicas serve a replica alone if the map knows of none, as after a restore\n"
	"\nExample: weftd --metrics 127.0.0.1:9988 /srv/meta /srv/d0\n";

static int add_addrs(const char *option, struct wnet_addr *addrs, unsigned int *count)
{
	int added = weft_addrs_resolve(option, optarg, addrs + *count, WNET_MAX_ADDRS - *count);

	if (added < 0)
		return added;
	*count += added;
	return 0;
}

static int parse_lease(const char *text, unsigned int *seconds)
{
	unsigned long number = strtoul(text, NULL, 10);

	if (text[strspn(text, "0123456789")] || number < MIN_LEASE || number > MAX_LEASE)
		return weft_fail(-EINVAL,
				 "--lease '%s': a lease is a number of seconds from %d to %d", text,
				 MIN_LEASE, MAX_LEASE);
	*seconds = number;
	return 0;
}

static int parse_cache(const char *text, size_t *bytes)
{
	__u64 size;

	if (!weft_parse_size(text, SIZE_MAX / 2, &size) || size < WEFT_MDT_MIN_CACHE)
		return weft_fail(-EINVAL, "--cache '%s': give 64M or more, such as 4G", text);
	*bytes = size;
	return 0;
}

static int parse_domain(const char *text, char domain[WEFT_DOMAIN_MAX + 1])
{
	if (!*text || strlen(text) > WEFT_DOMAIN_MAX)
		return weft_fail(-EINVAL,
				 "--domain '%s': a failure domain's name has 1 to %d bytes", text,
				 WEFT_DOMAIN_MAX);
	memset(domain, 0, WEFT_DOMAIN_MAX + 1);
	memcpy(domain, text, strlen(text));
	return 0;
}

static int parse_options(struct weftd *weftd, int argc, char **argv)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, WEFTD_CONFIG },
		{ "listen", required_argument, NULL, 'l' },
		{ "key", required_argument, NULL, 'k' },
		{ "advertise", required_argument, NULL, 'a' },
		{ "mgs", required_argument, NULL, 'm' },
		{ "domain", required_argument, NULL, 'd' },
		{ "lease", required_argument, NULL, 't' },
		{ "cache", required_argument, NULL, 'C' },
		{ "metrics", required_argument, NULL, 'M' },
		{ "forget-keys", no_argument, NULL, 'F' },
		{ "forget-replicas", no_argument, NULL, 'R' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	int option, error = 0;

	gethostname(weftd->domain, WEFT_DOMAIN_MAX);
	while (!error && (option = weftd_next_option(weftd, argc, argv, options, usage))) {
		if (option == 'l')
			error = add_addrs("--listen", weftd->listen, &weftd->nr_listen);
		else if (option == 'a')
			error = add_addrs("--advertise", weftd->advertise, &weftd->nr_advertise);
		else if (option == 't')
			error = parse_lease(optarg, &weftd->lease_seconds);
		else if (option == 'C')
			error = parse_cache(optarg, &weftd->cache_bytes);
		else if (option == 'd')
			error = parse_domain(optarg, weftd->domain);
		else if (option == 'M')
			error = weftd_metrics_parse(weftd, optarg);
		else if (option == 'F')
			weftd->forgets_keys = true;
		else if (option == 'R')
			weftd->forgets_replicas = true;
		else if (option == 'k')
			weftd->key_path = optarg;
		else
			weftd->mgs = optarg;
	}
	if (!error && !weftd->nr_paths)
		return weft_fail(-EINVAL, "no target directory was given (see --help)");
	if (!weftd->nr_listen)
		weftd->listen[weftd->nr_listen++] = (struct wnet_addr){
			.port = cpu_to_le16(WNET_DEFAULT_PORT),
			.net = WNET_TCP,
		};
	return error;
}

/* Before any thread starts, since threads inherit it. */
static void prepare_process(struct weftd *weftd)
{
	sigset_t stop;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigaddset(&stop, SIGINT);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	weftd->signals = signalfd(-1, &stop, SFD_CLOEXEC);
	if (weftd->signals < 0)
		weft_fatal("cannot wait for signals: %m");
	weftd->doorbell = weft_doorbell();
	weftd_traffic_init(weftd);

	/* A client on this host may need weftd in order to free memory. It takes a privilege. */
	prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0);
	weft_raise_file_limit();
}

static void log_transport(void *context, const char *message)
{
	(void)context;
	weft_log("%s", message);
}

/* The map lists an address once, for TCP. Where it has an RDMA device, that takes the same port. */
static int listen_on(struct weftd *weftd, struct wnet_addr *addr)
{
	struct wnet_node *node = weftd->node;
	bool needs_rdma = addr->net == WNET_RDMA;
	char text[WNET_ADDR_TEXT_SIZE];
	int error;

	wnet_addr_format(addr, text);
	addr->net = WNET_TCP;
	error = wnet_node_listen(node, addr);
	if (!error) {
		error = wnet_node_listen_rdma(node, addr);
		weftd->uses_rdma |= !error;
		if (error && error != -ENODEV && !needs_rdma)
			weft_log("no RDMA on %s: %s", text, wnet_strerror(error));
		if (!error || !needs_rdma)
			return 0;
	}
	return weft_fail(error, "cannot listen on %s: %s", text,
			 error == -EADDRNOTAVAIL ? "this host has no such address" :
						   wnet_strerror(error));
}

static bool is_object_write(uint32_t service, uint16_t opcode)
{
	return WEFT_TARGET_KIND(service) == WEFT_OST &&
	       (opcode == WEFT_OP_WRITE || opcode == WEFT_OP_CHANGE_OBJECT);
}

static int start_listening(struct weftd *weftd)
{
	struct wnet_node_config config = {
		.realm = weftd->directories[0].label.fs,
		.key = weftd->key,
		.awaits_keys = true,
		.features = WEFT_FEATURES,
		.request = weftd_request,
		.answered = weftd_answered,
		.client_gone = weftd_client_gone,
		.checks_bulk = is_object_write,
		.log = log_transport,
		.context = weftd,
	};
	unsigned int i;
	int error = weft_key_load(weftd->key_path, config.realm, weftd->key);

	if (error)
		return error;
	error = wnet_node_create(&config, &weftd->node);
	if (error)
		return weft_fail(error, "cannot start the transport: %s", wnet_strerror(error));
	for (i = 0; !error && i < weftd->nr_listen; i++)
		error = listen_on(weftd, &weftd->listen[i]);
	return error;
}

/* One without an index could be given another's, and a replica may wait for any target. */
enum turn {
	INDEXED,
	UNINDEXED,
	REPLICA,
	NR_TURNS
};

static enum turn turn_of(const struct weftd_target *target)
{
	if (target->directory->label.is_replica && target != target->weftd->mgt)
		return REPLICA;
	return WEFT_TARGET_INDEX(target->config.target) == WEFT_ANY_INDEX ? UNINDEXED : INDEXED;
}

static int register_all(struct weftd *weftd)
{
	struct weftd_target *target, *end = weftd->targets + weftd->nr_targets;
	bool has_work = false;
	int error = 0;

	for (enum turn turn = 0; turn < NR_TURNS; turn++)
		for (target = weftd->targets; !error && target < end; target++)
			if (turn_of(target) == turn)
				error = weftd_register(weftd, target);
	for (target = weftd->targets; target < end; target++)
		has_work |= !target->removed;
	return error ?: has_work ? 0 : weft_fail(-ENODEV, "no target is left to serve");
}

/* Only a registration shows that a target is this filesystem's. The MDT needs the OSTs' space. */
static int start_targets(struct weftd *weftd)
{
	struct weftd_target *target, *end = weftd->targets + weftd->nr_targets;
	int error = weftd->mgt ? weftd_open_target(weftd, weftd->mgt) : 0;

	error = error ?: register_all(weftd) ?: weftd_policy_start(weftd);
	error = error ?: weftd_watch_create(weftd);
	for (unsigned int kind = WEFT_OST; kind > WEFT_MGT; kind--)
		for (target = weftd->targets; !error && target < end; target++)
			if (WEFT_TARGET_KIND(target->config.target) == kind && !target->removed)
				error = weftd_start_target(weftd, target);
	if (!error)
		weftd_watch_begin(weftd);
	return error;
}

static int serve(struct weftd *weftd)
{
	char text[WEFT_ADDRS_TEXT_SIZE];
	unsigned int i;

	weftd_all_open(weftd);
	printf("weftd: ready: filesystem %s, targets", weftd->directories[0].label.fs);
	for (i = 0; i < weftd->nr_targets; i++)
		if (!weftd->targets[i].removed)
			printf(" %s", weftd->targets[i].name);
	printf(", on %s\n", weft_addrs_format(weftd->listen, weftd->nr_listen, text));
	fflush(stdout);
	sd_notifyf(0, "READY=1\nSTATUS=serving on %s", text);
	while (!weftd_wait(weftd, -1))
		;
	return 0;
}

/* Or what a burst of requests took is kept until the next one. */
static void return_memory_when_idle(void)
{
	bool enable = true;

	if (mallctl)
		mallctl("background_thread", NULL, NULL, &enable, sizeof(enable));
}

int main(int argc, char **argv)
{
	struct weftd weftd = { .lock = PTHREAD_MUTEX_INITIALIZER, .cache_bytes = WEFT_MDT_CACHE };
	int error;

	if (parse_options(&weftd, argc, argv))
		return WEFT_EXIT_USAGE;
	prepare_process(&weftd);
	return_memory_when_idle();
	error = weftd_find_targets(&weftd, weftd.paths, weftd.nr_paths);
	error = error ?: start_listening(&weftd);
	error = error ?: start_targets(&weftd) ?: weftd_metrics_start(&weftd);
	error = error ?: serve(&weftd);
	weftd_close_targets(&weftd);
	return error && error != -EINTR ? EXIT_FAILURE : EXIT_SUCCESS;
}
