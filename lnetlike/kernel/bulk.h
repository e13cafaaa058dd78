/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The pages of a request's bulk.
 *
 * They are the caller's own, but for two rare cases that get a private copy:
 * pages that keep changing under their checksum, and pages that an RDMA
 * device cannot register as one region.
 */
#ifndef WNET_BULK_H
#define WNET_BULK_H

#include "peer.h"

const struct bio_vec *wnet_bulk_vecs(const struct wnet_request *request);
void wnet_bulk_iter(const struct wnet_request *request, struct iov_iter *iter, u32 size);
/* Continues a CRC32C over the next @size bytes from @at, and advances that. */
u32 wnet_bulk_crc(const struct wnet_request *request, u32 crc, struct bvec_iter *at, u32 size);

int wnet_bulk_bounce(struct wnet_request *request);
/* Copies out what was received, and frees the private pages, if there are any. */
void wnet_bulk_unbounce(struct wnet_request *request);

#endif
