# SPDX-License-Identifier: GPL-2.0-or-later
# make test-programs: real programs across two mounts. ARGS=:PATTERN picks some.
.PHONY: test-programs

test-programs:
	@tools/testing/packages programs
	@$(MAKE) -s build/bin/mpi-shared-file
	@tools/testing/vm --timeout 3000 -- env PYTHONPATH=tools/testing/guest \
		tools/testing/run-unittests tools/testing/programs/programs_test.py$(ARGS)

# Not among PROGRAMS, so that nothing else needs MPI.
build/bin/mpi-shared-file: tools/testing/programs/mpi_shared_file.c
	$(call say,CC)
	$(Q)mkdir -p $(@D) && $(CC) $(WEFT_CFLAGS) $(CFLAGS) -o $@ $< \
		$$(pkg-config --cflags --libs ompi-c hdf5-openmpi)
