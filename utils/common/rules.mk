# SPDX-License-Identifier: GPL-2.0-or-later
LIBRARIES += text
text.sources := utils/common/text.c
