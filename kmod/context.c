// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/ctype.h>
#include <linux/slab.h>
#include <linux/string_helpers.h>

#include "compat/compat.h"
#include "context.h"
#include "lnetlike/kernel/wnet.h"
#include "scope.h"
#include "super.h"

enum {
	OPTION_KEY,
	OPTION_CHECKSUM,
	OPTION_PREFETCH,
	OPTION_JOB_VARIABLE,
};

const struct fs_parameter_spec weft_parameters[] = {
	fsparam_string("key", OPTION_KEY),
	fsparam_flag_no("checksum", OPTION_CHECKSUM),
	fsparam_flag_no("prefetch", OPTION_PREFETCH),
	fsparam_string("jobvar", OPTION_JOB_VARIABLE),
	{},
};

struct weft_context {
	struct weft_options options;
	bool names_checksum, names_prefetch, names_job_variable;
	const char *subdirectory; /* in fc->source */
};

static int parse_job_variable(struct fs_context *fc, struct weft_options *options, const char *name)
{
	const char *end = name;

	while (isascii(*end) && (isalnum(*end) || *end == '_'))
		end++;
	if (*end || strscpy(options->job_variable, name, sizeof(options->job_variable)) <= 0)
		return invalf(fc, "jobvar= takes a variable's name, of up to %d characters",
			      WEFT_JOB_VARIABLE_MAX);
	return 0;
}

static int parse_parameter(struct fs_context *fc, struct fs_parameter *parameter)
{
	struct weft_context *context = fc->fs_private;
	struct weft_options *options = &context->options;
	struct fs_parse_result result;
	int option = fs_parse(fc, weft_parameters, parameter, &result);

	switch (option) {
	case OPTION_KEY:
		options->has_key = strlen(parameter->string) == 2 * WNET_KEY_SIZE &&
				   !hex2bin(options->key, parameter->string, WNET_KEY_SIZE);
		memzero_explicit(parameter->string, strlen(parameter->string));
		return options->has_key ? 0 : invalf(fc, "key= takes 64 hexadecimal digits");
	case OPTION_CHECKSUM:
		options->no_checksum = result.negated;
		context->names_checksum = true;
		return 0;
	case OPTION_PREFETCH:
		options->no_prefetch = result.negated;
		context->names_prefetch = true;
		return 0;
	case OPTION_JOB_VARIABLE:
		context->names_job_variable = true;
		return parse_job_variable(fc, options, parameter->string);
	default:
		return option;
	}
}

static int parse_addresses(struct fs_context *fc, struct weft_options *options, const char *text,
			   const char *end)
{
	while (text <= end) {
		int length = min_t(size_t, strcspn(text, ","), end - text);
		struct wnet_addr *addr = &options->mgs[options->nr_mgs];

		if (options->nr_mgs == WNET_MAX_ADDRS)
			return invalf(fc, "the source has more than %d addresses", WNET_MAX_ADDRS);
		if (wnet_addr_parse(text, length, addr))
			return invalf(fc,
				      "\"%*pE\" is no numeric address; mount.weft resolves names",
				      length, text);
		if (addr->net != options->mgs[0].net)
			return invalf(fc, "the source's addresses must be all @tcp or all @rdma");
		options->nr_mgs++;
		text += length + 1;
	}
	return 0;
}

static int parse_source(struct fs_context *fc, struct weft_context *context)
{
	const char *split = fc->source ? strstr(fc->source, ":/") : NULL, *name;
	size_t length;

	if (!split)
		return invalf(fc, "the source must read ADDRESS[,ADDRESS]:/FILESYSTEM[/DIRECTORY]");
	name = split + 2;
	length = strcspn(name, "/");
	if (!length || length > WNET_REALM_MAX)
		return invalf(fc, "a filesystem's name has 1 to %d characters", WNET_REALM_MAX);
	strscpy(context->options.fs_name, name, length + 1);
	if (string_escape_str(context->options.fs_name, NULL, 0, ESCAPE_NP | ESCAPE_OCTAL, NULL) !=
	    length)
		return invalf(fc, "a filesystem's name has only printable characters");
	context->subdirectory = name + length;
	context->options.nr_mgs = 0;
	return parse_addresses(fc, &context->options, fc->source, split);
}

static int fill_super(struct super_block *sb, struct fs_context *fc)
{
	struct weft_context *context = fc->fs_private;

	return weft_super_fill(sb, fc, &context->options, context->subdirectory);
}

static int get_tree(struct fs_context *fc)
{
	struct weft_context *context = fc->fs_private;
	int error = parse_source(fc, context);

	if (error)
		return error;
	if (!context->options.has_key) {
		errorf(fc, "no key: mount with mount.weft, or give key=");
		return -ENOKEY;
	}
	/* Never shared: each mount is a client of its own. */
	return get_tree_nodev(fc, fill_super);
}

static int reconfigure(struct fs_context *fc)
{
	struct weft_mount *mount = weft_sb(fc->root->d_sb);
	struct weft_options *mounted = &mount->options;
	struct weft_context *context = fc->fs_private;
	int error;

	if (context->names_checksum && context->options.no_checksum != mounted->no_checksum)
		return invalf(fc, "a remount cannot change checksum; unmount first");
	if (context->names_job_variable &&
	    strcmp(context->options.job_variable, mounted->job_variable))
		return invalf(fc, "a remount cannot change jobvar; unmount first");
	error = context->options.has_key ? weft_scope_change_key(mount, fc, context->options.key) :
					   0;
	if (error)
		return error;
	if (weft_scope_is_read_only(mount))
		fc->sb_flags |= SB_RDONLY;
	if (context->names_prefetch)
		WRITE_ONCE(mounted->no_prefetch, context->options.no_prefetch);
	return sync_filesystem(fc->root->d_sb);
}

static void free_context(struct fs_context *fc)
{
	kfree_sensitive(fc->fs_private);
}

static const struct fs_context_operations context_ops = {
	.parse_param = parse_parameter,
	.get_tree = get_tree,
	.reconfigure = reconfigure,
	.free = free_context,
};

int weft_context_init(struct fs_context *fc)
{
	struct weft_context *context = kzalloc(sizeof(*context), GFP_KERNEL);

	if (!context)
		return -ENOMEM;
	strscpy(context->options.job_variable, WEFT_JOB_VARIABLE,
		sizeof(context->options.job_variable));
	fc->fs_private = context;
	fc->ops = &context_ops;
	return 0;
}
