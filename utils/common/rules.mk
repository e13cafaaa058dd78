# SPDX-License-Identifier: GPL-2.0-or-later
LIBRARIES += text
text.sources := utils/common/number.c utils/common/text.c

LIBRARIES += output
output.sources := utils/common/output.c
output.libraries := text
output.packages := jansson smartcols
