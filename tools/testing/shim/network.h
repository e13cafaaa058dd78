/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the transport needs beyond kernel.h. Locks do nothing, and all memory is flat. */
#ifndef TESTING_SHIM_NETWORK_H
#define TESTING_SHIM_NETWORK_H

#include <arpa/inet.h>
#include <ctype.h>
#include <isa-l/crc.h>
#include <nettle/hmac.h>
#include <stdio.h>

#include "tools/testing/shim/kernel.h"

#define NOT_EXPORTED(...) extern int exported
#define EXPORT_SYMBOL_GPL NOT_EXPORTED
#define ITER_DEST 0
#define HZ 100
#define get_jiffies_64() 0
#define spinlock_t int
#define spin_lock(lock) ((void)(lock))
#define spin_unlock(lock) ((void)(lock))
#define mutex_lock(lock) ((void)(lock))
#define mutex_unlock(lock) ((void)(lock))
#define smp_load_acquire(place) (*(place)) /* there is one thread */
#define queue_work(queue, work) ((void)sizeof(queue), (void)(work))
#define get_random_bytes(bytes, size) memset(bytes, 1, size)
#define get_random_u32() 0U
#define crc32c(crc, bytes, size) crc32_iscsi((void *)(bytes), size, crc)

struct mutex {
};
struct work_struct {
};
struct delayed_work {
};
struct list_head {
};
struct bvec_iter {
	size_t done;
};

struct hlist_node {
	void *next;
};

#define DECLARE_HASHTABLE(name, ...) void *name
#define hash_for_each_possible(table, item, member, ...) \
	for (item = table; item; item = item->member.next)

struct kvec {
	void *iov_base;
	size_t iov_len;
};

struct iov_iter {
	char *at;
	size_t count;
};

static inline void iov_iter_kvec(struct iov_iter *iter, int way, const struct kvec *piece,
				 size_t pieces, size_t size)
{
	*iter = (struct iov_iter){ piece->iov_base, size };
}

#define iov_iter_count(iter) ((iter)->count)

static inline size_t copy_to_iter(const void *bytes, size_t size, struct iov_iter *iter)
{
	size = min(size, iter->count);
	memcpy(iter->at, bytes, size);
	iter->at += size;
	iter->count -= size;
	return size;
}

struct crypto_shash {
	struct hmac_sha256_ctx state;
};

struct shash_desc {
	struct crypto_shash *tfm;
};

#define SHASH_DESC_ON_STACK(name, ...) struct shash_desc name[1]
#define shash_desc_zero(desc) ((void)(desc))
#define crypto_shash_init(...) 0
#define crypto_shash_update(desc, bytes, size) \
	(hmac_sha256_update(&(desc)->tfm->state, size, (const void *)(bytes)), 0)
#define crypto_shash_finup(desc, bytes, size, digest)  \
	((void)crypto_shash_update(desc, bytes, size), \
	 hmac_sha256_digest(&(desc)->tfm->state, SHA256_DIGEST_SIZE, digest), 0)
#define crypto_memneq memcmp

static inline int in_pton(int family, const char *text, int length, u8 *ip, int stop,
			  const char **end)
{
	char copy[INET6_ADDRSTRLEN] = "";

	*end = text + length;
	if (length >= INET6_ADDRSTRLEN)
		return 0;
	memcpy(copy, text, length);
	return inet_pton(family, copy, ip) == 1;
}

#define in4_pton(...) in_pton(AF_INET, __VA_ARGS__)
#define in6_pton(...) in_pton(AF_INET6, __VA_ARGS__)
#define ipv6_addr_v4mapped(ip) IN6_IS_ADDR_V4MAPPED(ip)

#endif
