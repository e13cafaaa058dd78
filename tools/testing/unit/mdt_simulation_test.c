// SPDX-License-Identifier: GPL-2.0-or-later
/* Seeded runs of tools/testing/sim. */
#include <stdio.h>
#include <sys/stat.h>

#include "tools/testing/sim/sim.h"

#define STORM_MS 60000
#define CALM_MS (5 * LEASE_MS)

static struct client observer;
static struct call call;

static void tell(enum weft_session_verb verb)
{
	struct weft_session_call *session = call_begin(&observer, &call, WEFT_OP_SESSION,
						       WEFT_REC_SESSION, sizeof(*session), "");

	session->verb = cpu_to_le32(verb);
	free(world_ask(&call));
}

static uint32_t error_of_call(void)
{
	struct packet *reply = world_ask(&call);
	const struct weft_result *result =
		weft_find(reply->body, reply->size, WEFT_REC_RESULT, sizeof(*result));
	uint32_t error;

	check(result);
	error = le32_to_cpu(result->error);
	free(reply);
	return error;
}

static void populate(void)
{
	client_reset(&observer);
	tell(WEFT_SESSION_OPEN);
	call_begin(&observer, &call, WEFT_OP_GET_INOS, 0, 0, "");
	free(world_ask(&call));
	for (int inode = 0; inode < NR_INODES; inode++) {
		char name[] = { 'a' + inode, 0 };
		struct weft_create *create = call_begin(&observer, &call, WEFT_OP_BATCH,
							WEFT_REC_CREATE, sizeof(*create), name);

		world.inos[inode] = WEFT_ROOT_INO + 1 + inode;
		create->dir = cpu_to_le64(WEFT_ROOT_INO);
		create->ino = cpu_to_le64(world.inos[inode]);
		create->mode = cpu_to_le32(inode < NR_DIRS ? S_IFDIR : S_IFREG);
		create->name_size = cpu_to_le16(1);
		check(!error_of_call());
	}
	tell(WEFT_SESSION_CLOSE);
}

static void run_for(uint64_t ms)
{
	for (uint64_t end = world.now + ms; world.now < end;)
		world_step();
}

static void expect_progress(void)
{
	run_for(CALM_MS);
	for (int i = 0; i < NR_CLIENTS; i++)
		world.clients[i].done = 0;
	run_for(LEASE_MS);
	for (int i = 0; i < NR_CLIENTS; i++) {
		const struct client *client = &world.clients[i];

		check(client->done >= 5 && client_trusts(client));
		for (int kind = 0; kind < CALL_KINDS; kind++)
			check(!client->calls[kind].id ||
			      world.now - client->calls[kind].started < LEASE_MS / 2);
	}
}

/* An answered change that was lost, or that came again late, would show here. */
static void expect_names(void)
{
	client_reset(&observer);
	tell(WEFT_SESSION_OPEN);
	for (int i = 0; i < NR_CLIENTS; i++) {
		world.clients[i].silent_until = UINT64_MAX;
		world.clients[i].frozen = true;
	}
	run_for(2 * LEASE_MS);
	for (unsigned int n = 0; n < world.nr_names; n++) {
		struct weft_lookup *lookup;
		char text[16];

		if (world.names[n].state == UNKNOWN)
			continue;
		sprintf(text, "%u", n);
		lookup = call_begin(&observer, &call, WEFT_OP_LOOKUP, WEFT_REC_LOOKUP,
				    sizeof(*lookup), text);
		lookup->dir = cpu_to_le64(world.inos[world.names[n].dir]);
		check(error_of_call() == (world.names[n].state == PRESENT ? 0 : ENOENT));
	}
}

static void simulate(void)
{
	world_begin();
	populate();
	for (int i = 0; i < NR_CLIENTS; i++)
		client_reset(&world.clients[i]);
	run_for(STORM_MS);
	world.calm = true;
	expect_progress();
	expect_names();
	world_end();
}

static void leases_never_conflict_and_each_change_happens_once(void **state)
{
	(void)state;
	if (!run_seeds(simulate))
		return;
	printf("# %u crashes that lost %u writes, %u reclaims, %u evictions, %u duplicates\n",
	       tally.crashes, tally.lost_writes, tally.reclaims, tally.evictions, tally.duplicates);
	assert_true(tally.crashes && tally.lost_writes && tally.reclaims && tally.evictions);
	assert_true(tally.duplicates && tally.repeats && tally.logs && tally.directs);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(leases_never_conflict_and_each_change_happens_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
