// SPDX-License-Identifier: GPL-2.0-or-later
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>

#include "utils/common/number.h"
#include "utils/common/text.h"
#include "utils/weft/owner.h"

bool weft_parse_owner(const char *text, enum weft_quota_type type, __u64 *id)
{
	/* cppcheck-suppress getpwnamCalled */
	const struct passwd *user = type == WEFT_QUOTA_USER ? getpwnam(text) : NULL;
	/* cppcheck-suppress getgrnamCalled */
	const struct group *group = type == WEFT_QUOTA_GROUP ? getgrnam(text) : NULL;

	*id = user ? user->pw_uid : group ? group->gr_gid : 0;
	return user || group || weft_parse_number(text, UINT32_MAX, id);
}

char *weft_owner_name(enum weft_quota_type type, __u32 id)
{
	/* cppcheck-suppress getpwuidCalled */
	const struct passwd *user = type == WEFT_QUOTA_USER ? getpwuid(id) : NULL;
	/* cppcheck-suppress getgrgidCalled */
	const struct group *group = type == WEFT_QUOTA_GROUP ? getgrgid(id) : NULL;
	char number[16];

	snprintf(number, sizeof(number), "%u", id);
	return weft_escape(user ? user->pw_name : group ? group->gr_name : number);
}
