/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rules of Documentation/replication.rst, for spin. Any step may come at any time, so this
 * covers crashes, freezes, partitions and an MGS that is slow or absent.
 *
 * A view of the map is current or stale, and a motion dies with the version that it names. Time is
 * at its worst: a lease lasts until the follower that gave it has waited out its promise.
 * $WITHOUT is the number of a rule to leave out, which must then lead to an error.
 */
#define BIT(m) (1 << (m))
#define ALL (BIT(MEMBERS) - 1)
#define NOBODY MEMBERS

#define WAITS_OUT_PROMISE 1
#define READS_UNDER_LEASE 2
#define WAITS_FOR_DROP 3
#define COUNTS_THE_ADMITTED 4
#define CLAIMS_IN_SYNC 5
#define MOTIONS_NAME_A_VERSION 6
#define STOPS_TO_HAND_OVER 7
#define REFUSES_OLD_EPOCHS 8
#define RULE(name) (without != name)

/* in_sync, counted and the bytes that are named in the plural are sets of members. */
typedef Entry {
	byte epoch, primary, in_sync;
	bool is_handed_over;
	byte admittees /* whose ADMIT is on its way */
};

typedef Member {
	byte epoch; /* the latest that it knows of */
	bool is_current, is_named, was_handed_over, may_step_up, serves;
	byte leader;

	byte counted, links, caught_ups, leases;
	byte writers /* who has the write that is not yet acknowledged */
};

Entry map;
Member member[MEMBERS];
byte whole = ALL; /* who has every acknowledged write */
byte without;
hidden byte each;

#define ME member[me]
#define OTHER member[other]
#define MAY_MOVE (ME.is_named && (ME.is_current || !RULE(MOTIONS_NAME_A_VERSION)))
#define FOLLOWS (ME.links & BIT(other) && OTHER.leader == me)
#define COPIED(holders) (holders | (holders & BIT(me) -> BIT(other) : 0))

inline step_down(who) {
	who.may_step_up = false;
	who.was_handed_over = false;
	who.serves = false;
	who.counted = 0;
	who.links = 0;
	who.caught_ups = 0;
	who.leases = 0;
	who.writers = 0
}

inline adopt() {
	if
	:: ME.epoch != map.epoch ->
		step_down(ME);
		ME.epoch = map.epoch;
		ME.leader = NOBODY;
		ME.is_named = map.primary == me;
		ME.may_step_up = ME.is_named;
		ME.was_handed_over = ME.is_named && map.is_handed_over
	:: else
	fi;
	ME.counted = (ME.may_step_up || ME.serves -> map.in_sync & ~BIT(me) : 0);
	ME.is_current = ME.is_named
}

inline new_version() {
	for (each : 0 .. MEMBERS - 1) {
		member[each].is_current = false
	};
	map.admittees = 0
}

inline new_epoch(heir, handed_over) {
	map.epoch++;
	map.primary = heir;
	map.is_handed_over = handed_over;
	map.in_sync = (handed_over -> map.in_sync : BIT(heir));
	new_version()
}

proctype replica(byte me) {
end:	do
	:: d_step { !ME.is_current -> adopt() }
	:: d_step { true -> adopt(); step_down(ME); ME.leader = NOBODY } /* a restart */
	:: d_step { map.epoch < EPOCHS && (map.in_sync & BIT(me) || !RULE(CLAIMS_IN_SYNC)) ->
		new_epoch(me, false) }
	:: d_step { ME.may_step_up ->
		for (each : 0 .. MEMBERS - 1) {
			if
			:: !ME.was_handed_over && RULE(WAITS_OUT_PROMISE) ->
				member[each].leases = member[each].leases & ~BIT(me)
			:: else
			fi
		};
		ME.may_step_up = false;
		ME.was_handed_over = false;
		ME.serves = true }

	/* A request is served. It reads, and starts a write. */
	:: d_step { ME.serves && (!(ME.counted & ~ME.leases) || !RULE(READS_UNDER_LEASE)) ->
		assert(whole & BIT(me));
		ME.writers = ME.writers | BIT(me) }
	/* The write is acknowledged. */
	:: d_step { ME.writers && !(ME.links & ~ME.writers) &&
		    (!(ME.counted & ~ME.links) || !RULE(WAITS_FOR_DROP)) ->
		whole = whole & ME.writers;
		ME.writers = 0 }
	od
}

/* What a primary does with one other member. */
proctype link(byte me; byte other) {
end:	do
	/* A catch-up begins. It may undo anything that another primary has written there. */
	:: d_step { ME.serves && !((ME.counted | ME.links) & BIT(other)) &&
		    (ME.epoch >= OTHER.epoch || !RULE(REFUSES_OLD_EPOCHS)) ->
		step_down(OTHER);
		OTHER.is_named = false;
		OTHER.epoch = ME.epoch;
		OTHER.leader = me;
		whole = whole & ~BIT(other);
		for (each : 0 .. MEMBERS - 1) {
			member[each].writers = member[each].writers & ~BIT(other)
		};
		ME.links = ME.links | BIT(other);
		ME.leases = ME.leases | BIT(other) }
	:: d_step { FOLLOWS && ME.writers -> ME.writers = ME.writers | BIT(other) }
	:: d_step { FOLLOWS && !(ME.caught_ups & BIT(other)) ->
		for (each : 0 .. MEMBERS - 1) {
			member[each].writers = COPIED(member[each].writers)
		};
		ME.caught_ups = ME.caught_ups | BIT(other);
		whole = COPIED(whole) }
	:: d_step { ME.links & BIT(other) ->
		ME.links = ME.links & ~BIT(other);
		ME.caught_ups = ME.caught_ups & ~BIT(other) }

	/* ADMIT is sent, and perhaps takes effect. */
	:: d_step { ME.caught_ups & ~ME.counted & BIT(other) ->
		ME.counted = ME.counted | (RULE(COUNTS_THE_ADMITTED) -> BIT(other) : 0);
		map.admittees = map.admittees | (MAY_MOVE -> BIT(other) : 0) }
	:: d_step { map.admittees & BIT(other) -> map.in_sync = map.in_sync | BIT(other); new_version() }
	/* DROP, which an administrator's REMOVE is like, and HAND_OVER. */
	:: d_step { map.primary == me -> map.in_sync = map.in_sync & ~BIT(other); new_version() }
	:: d_step { MAY_MOVE && map.epoch < EPOCHS && map.in_sync & BIT(other) && !ME.may_step_up &&
		    (!ME.serves || !RULE(STOPS_TO_HAND_OVER)) ->
		new_epoch(other, true) }
	od
}

/* Whoever could be promoted has all that was acknowledged. */
active proctype watch() {
end:	atomic { map.in_sync & ~whole -> assert(false) }
}

init {
	byte first, second;

	atomic {
		c_code { now.without = atoi(getenv("WITHOUT")); };
		map.epoch = 1;
		map.in_sync = ALL;
		for (first : 0 .. MEMBERS - 1) {
			member[first].epoch = 1;
			member[first].leader = NOBODY;
			run replica(first);
			for (second : 0 .. MEMBERS - 1) {
				if
				:: first != second -> run link(first, second)
				:: else
				fi
			}
		}
	}
}
