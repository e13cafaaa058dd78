// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/label.h"
#include "servers/common/log.h"

#define MAGIC "WEFTLABL"
#define VERSION 1
#define FEATURE_ETCD 0x1ULL /* the MGT's map is in etcd */
#define FEATURE_REPLICA 0x2ULL /* it may serve only when the map says so, and must keep marks */
#define KNOWN_FEATURES (FEATURE_ETCD | FEATURE_REPLICA)
#define KNOWN_KINDS (1U << WEFT_MGT | 1U << WEFT_MDT | 1U << WEFT_OST)
#define REC_LABEL WEFT_REC_FIRST_STORED
#define REC_FIRST_ETCD (WEFT_REC_FIRST_STORED + 1)
#define LABEL_MAX 8192

/* The file is this, records, and the SHA-256 of both. Every version starts with the first two. */
struct header {
	char magic[8];
	__le32 version;
	__le32 reserved;
	__le64 required_features; /* a weftd that lacks one must not serve the directory */
	__le64 optional_features;
};

struct stored_label {
	char fs[WNET_REALM_MAX]; /* padded with zeros */
	__u8 uuid[WEFT_UUID_SIZE];
	__u8 fs_uuid[WEFT_UUID_SIZE];
	__le32 kinds;
	__le16 index;
	__le16 reserved;
	/* tail: the MGS's addresses as text */
};

static_assert(sizeof(struct header) == 32, "disk format");
static_assert(sizeof(struct stored_label) == 72, "disk format");

struct image {
	struct header header;
	char records[LABEL_MAX];
	size_t size; /* of the records, which the digest follows */
	struct stored_label *label;
};

#define ETCD_ROOM(name) sizeof(((struct weft_etcd_place *)0)->name)
#define ETCD_AT(name) offsetof(struct weft_etcd_place, name)

/* Each is the tail of a record, and their types follow each other in this order. */
static const struct {
	size_t offset, room;
} etcd_texts[] = {
	{ ETCD_AT(urls), ETCD_ROOM(urls) }, { ETCD_AT(prefix), ETCD_ROOM(prefix) },
	{ ETCD_AT(ca), ETCD_ROOM(ca) },	    { ETCD_AT(cert), ETCD_ROOM(cert) },
	{ ETCD_AT(key), ETCD_ROOM(key) },
};

static bool has_etcd(const struct image *image)
{
	return le64_to_cpu(image->header.required_features) & FEATURE_ETCD;
}

const char *weft_fs_name_fault(const char *name)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

	if (!*name || strlen(name) > WNET_REALM_MAX)
		return "a filesystem's name has 1 to 32 characters";
	if (name[strspn(name, allowed)] || strchr("-.", *name))
		return "a filesystem's name has letters, digits, '_', and after its start '-' and '.'";
	return NULL;
}

int weft_sync_directory(const char *directory)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int error = fd < 0 || fsync(fd) ? -errno : 0;

	if (fd >= 0)
		close(fd);
	return error;
}

static void digest_of(const struct image *image, void *digest)
{
	struct sha256_ctx hash;

	sha256_init(&hash);
	sha256_update(&hash, sizeof(image->header) + image->size, (const uint8_t *)image);
	sha256_digest(&hash, SHA256_DIGEST_SIZE, digest);
}

static int fail_as_damaged(const char *directory)
{
	return weft_fail(-EUCLEAN, "%s/%s is damaged, or is no Weft label", directory,
			 WEFT_LABEL_FILE);
}

static int check_image(const char *directory, struct image *image, size_t size)
{
	uint8_t digest[SHA256_DIGEST_SIZE];
	__u64 unknown;

	if (size < sizeof(image->header) + sizeof(digest) ||
	    memcmp(image->header.magic, MAGIC, sizeof(image->header.magic)))
		return fail_as_damaged(directory);
	if (le32_to_cpu(image->header.version) > VERSION)
		return weft_fail(-EPROTONOSUPPORT,
				 "%s has a newer format (version %u) than this program knows (%u)",
				 directory, le32_to_cpu(image->header.version), VERSION);
	image->size = size - sizeof(image->header) - sizeof(digest);
	digest_of(image, digest);
	if (memcmp(digest, image->records + image->size, sizeof(digest)))
		return fail_as_damaged(directory);
	unknown = le64_to_cpu(image->header.required_features) & ~KNOWN_FEATURES;
	if (unknown)
		return weft_fail(-EPROTONOSUPPORT,
				 "%s has a newer format (features %#llx) than this program knows",
				 directory, unknown);
	image->label = (struct stored_label *)weft_find(image->records, image->size, REC_LABEL,
							sizeof(*image->label));
	return image->label ? 0 : fail_as_damaged(directory);
}

static int read_image(const char *directory, struct image *image)
{
	char *path = weft_path(directory, WEFT_LABEL_FILE);
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t size = fd < 0 ? -1 : read(fd, image, offsetof(struct image, size));
	int error;

	if (size >= 0)
		error = check_image(directory, image, size);
	else if (errno == ENOENT)
		error = weft_fail(-ENOENT, "%s is not formatted: it has no %s (see weftctl format)",
				  directory, WEFT_LABEL_FILE);
	else
		error = weft_fail(-errno, "cannot read %s: %m", path);
	if (fd >= 0)
		close(fd);
	free(path);
	return error;
}

/* For etcd's passwords. Root may be writing for a weftd that runs as the directory's owner. */
static int make_private(const char *directory, int fd)
{
	struct stat owner;

	if (fchmod(fd, 0600) || stat(directory, &owner))
		return -1;
	return geteuid() || !owner.st_uid ? 0 : fchown(fd, owner.st_uid, -1);
}

static int write_image(const char *directory, struct image *image)
{
	size_t size = sizeof(image->header) + image->size + SHA256_DIGEST_SIZE;
	char *draft = weft_path(directory, WEFT_LABEL_FILE ".new");
	char *path = weft_path(directory, WEFT_LABEL_FILE);
	int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
		      has_etcd(image) ? 0600 : 0666);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	int error;

	digest_of(image, image->records + image->size);
	if (!file || (has_etcd(image) && make_private(directory, fd)) ||
	    fwrite(image, size, 1, file) != 1 || fflush(file) || fsync(fd) || rename(draft, path))
		error = -errno;
	else
		error = weft_sync_directory(directory);
	if (file)
		fclose(file);
	else if (fd >= 0)
		close(fd);
	if (error) {
		weft_log("cannot write %s: %s", path, strerror(-error));
		unlink(draft);
	}
	free(draft);
	free(path);
	return error;
}

static bool read_etcd(const struct image *image, struct weft_etcd_place *place)
{
	for (size_t i = 0; i < ARRAY_SIZE(etcd_texts); i++) {
		const void *found = weft_find(image->records, image->size, REC_FIRST_ETCD + i, 0);
		const struct weft_record *record = found ? weft_record_of(found) : NULL;

		if (!record || weft_record_tail_size(record) >= etcd_texts[i].room)
			return false;
		memcpy((char *)place + etcd_texts[i].offset, weft_record_tail(record),
		       weft_record_tail_size(record));
	}
	return *place->urls;
}

/* Returns false if there is no room. */
static bool write_etcd(struct image *image, const struct weft_etcd_place *place)
{
	struct weft_writer writer = { image->records, image->size, LABEL_MAX - SHA256_DIGEST_SIZE };

	for (size_t i = 0; i < ARRAY_SIZE(etcd_texts); i++) {
		const char *text = (const char *)place + etcd_texts[i].offset;

		if (!weft_write(&writer, REC_FIRST_ETCD + i, 0, text, strlen(text)))
			return false;
	}
	image->size = writer.used;
	image->header.required_features |= cpu_to_le64(FEATURE_ETCD);
	return true;
}

int weft_label_read(const char *directory, struct weft_label *label)
{
	const struct weft_record *record;
	struct image image = {};
	int error = read_image(directory, &image);

	if (error)
		return error;
	record = weft_record_of(image.label);
	if (weft_record_tail_size(record) > WEFT_MGS_TEXT_MAX)
		return fail_as_damaged(directory);
	*label = (struct weft_label){
		.kinds = le32_to_cpu(image.label->kinds),
		.index = le16_to_cpu(image.label->index),
		.is_replica = le64_to_cpu(image.header.required_features) & FEATURE_REPLICA,
	};
	memcpy(label->fs, image.label->fs, sizeof(image.label->fs));
	memcpy(label->uuid, image.label->uuid, WEFT_UUID_SIZE);
	memcpy(label->fs_uuid, image.label->fs_uuid, WEFT_UUID_SIZE);
	memcpy(label->mgs, weft_record_tail(record), weft_record_tail_size(record));
	if (weft_fs_name_fault(label->fs) || !label->kinds || label->kinds & ~KNOWN_KINDS)
		return fail_as_damaged(directory);
	if (has_etcd(&image) && !read_etcd(&image, &label->etcd))
		return fail_as_damaged(directory);
	return 0;
}

static int write_identity(const char *directory, struct image *image,
			  const struct weft_label *label)
{
	memcpy(image->label->fs_uuid, label->fs_uuid, WEFT_UUID_SIZE);
	image->label->index = cpu_to_le16(label->index);
	image->header.required_features &= ~cpu_to_le64(FEATURE_REPLICA);
	if (label->is_replica)
		image->header.required_features |= cpu_to_le64(FEATURE_REPLICA);
	return write_image(directory, image);
}

int weft_label_create(const char *directory, const struct weft_label *label)
{
	struct image image = { .header = { .magic = MAGIC, .version = cpu_to_le32(VERSION) } };
	struct weft_writer writer = weft_writer(image.records, sizeof(image.records));

	image.label = weft_write(&writer, REC_LABEL, sizeof(*image.label), label->mgs,
				 strlen(label->mgs));
	image.size = writer.used;
	memcpy(image.label->fs, label->fs, strlen(label->fs));
	memcpy(image.label->uuid, label->uuid, WEFT_UUID_SIZE);
	image.label->kinds = cpu_to_le32(label->kinds);
	static_assert(sizeof(*label) + 256 < LABEL_MAX, "a new label has room for all");
	if (weft_label_has_etcd(label))
		write_etcd(&image, &label->etcd);
	return write_identity(directory, &image, label);
}

int weft_label_update(const char *directory, const struct weft_label *label)
{
	struct image image = {};

	return read_image(directory, &image) ?: write_identity(directory, &image, label);
}

int weft_label_set_etcd(const char *directory, const struct weft_etcd_place *place)
{
	struct image old = {}, image = {};
	int error = read_image(directory, &old);
	struct weft_reader reader = weft_reader(old.records, old.size);
	const struct weft_record *record;

	if (error)
		return error;
	image.header = old.header;
	while ((record = weft_read(&reader))) {
		unsigned int type = le16_to_cpu(record->type);

		if (type >= REC_FIRST_ETCD && type < REC_FIRST_ETCD + ARRAY_SIZE(etcd_texts))
			continue;
		memcpy(image.records + image.size, record, weft_record_size(record));
		image.size += weft_record_size(record);
	}
	if (!write_etcd(&image, place))
		return weft_fail(-E2BIG, "%s/%s has no room for etcd's options", directory,
				 WEFT_LABEL_FILE);
	return write_image(directory, &image);
}

int weft_label_lock(const char *directory)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC), error;

	if (fd < 0)
		return weft_fail(-errno, "cannot open %s: %m", directory);
	if (!flock(fd, LOCK_EX | LOCK_NB))
		return fd;
	error = -errno;
	close(fd);
	if (error == -EWOULDBLOCK)
		return weft_fail(-EBUSY, "%s is in use by another weftd or weftctl", directory);
	return weft_fail(error, "cannot lock %s: %s", directory, strerror(-error));
}
