// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * mpi-shared-file PATH_A PATH_B mpiio|hdf5 collective|independent
 *
 * Even ranks reach one file as PATH_A, odd ranks as PATH_B. The file is a matrix
 * in which each rank writes one band of columns, so that every page near a band's
 * edge has two writers. Each rank then checks its neighbour's band.
 */
#include <hdf5.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define ROWS 64
#define BAND 11753 /* ints: 47,012 bytes, which no page or stripe divides */

static int rank, ranks;
static int cells[ROWS][BAND];

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "rank %d: %s failed\n", rank, what);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

/* A cell's value is its place in the whole matrix, counted from 1. */
static int cell(int band, int row, int column)
{
	return (row * ranks + band) * BAND + column + 1;
}

static void mpiio_view(MPI_File file, int band)
{
	MPI_Datatype type;

	MPI_Type_vector(ROWS, BAND, ranks * BAND, MPI_INT, &type);
	MPI_Type_commit(&type);
	MPI_File_set_view(file, (MPI_Offset)band * sizeof(cells[0]), MPI_INT, type, "native",
			  MPI_INFO_NULL);
	MPI_Type_free(&type);
}

static void through_mpiio(const char *path, bool collective, int neighbour)
{
	MPI_File file;

	MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
	MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
	mpiio_view(file, rank);
	(collective ? MPI_File_write_all : MPI_File_write)(file, cells, ROWS * BAND, MPI_INT,
							   MPI_STATUS_IGNORE);
	/* No MPI_File_sync(): on Weft, a write that has returned is visible. */
	MPI_Barrier(MPI_COMM_WORLD);
	memset(cells, 0, sizeof(cells));
	mpiio_view(file, neighbour);
	(collective ? MPI_File_read_all : MPI_File_read)(file, cells, ROWS * BAND, MPI_INT,
							 MPI_STATUS_IGNORE);
	MPI_File_close(&file);
}

static void hdf5_select(hid_t space, int band)
{
	hsize_t start[] = { 0, (hsize_t)band * BAND }, count[] = { ROWS, BAND };

	H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL);
}

static void through_hdf5(const char *path, bool collective, int neighbour)
{
	hsize_t whole[] = { ROWS, (hsize_t)ranks * BAND }, own[] = { ROWS, BAND };
	hid_t matrix = H5Screate_simple(2, whole, NULL), band = H5Screate_simple(2, own, NULL);
	hid_t access = H5Pcreate(H5P_FILE_ACCESS), transfer = H5Pcreate(H5P_DATASET_XFER);
	hid_t file, data;

	H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
	H5Pset_dxpl_mpio(transfer, collective ? H5FD_MPIO_COLLECTIVE : H5FD_MPIO_INDEPENDENT);
	file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
	data = H5Dcreate2(file, "matrix", H5T_NATIVE_INT, matrix, H5P_DEFAULT, H5P_DEFAULT,
			  H5P_DEFAULT);
	hdf5_select(matrix, rank);
	require(H5Dwrite(data, H5T_NATIVE_INT, band, matrix, transfer, cells) >= 0, "H5Dwrite");
	require(H5Dclose(data) >= 0 && H5Fclose(file) >= 0, "closing");

	memset(cells, 0, sizeof(cells));
	file = H5Fopen(path, H5F_ACC_RDONLY, access);
	data = H5Dopen2(file, "matrix", H5P_DEFAULT);
	hdf5_select(matrix, neighbour);
	require(H5Dread(data, H5T_NATIVE_INT, band, matrix, transfer, cells) >= 0, "H5Dread");
	require(H5Dclose(data) >= 0 && H5Fclose(file) >= 0, "closing");
}

int main(int argc, char **argv)
{
	int neighbour, i;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	require(argc == 5, "the command line");
	neighbour = (rank + 1) % ranks;

	for (i = 0; i < ROWS * BAND; i++)
		cells[i / BAND][i % BAND] = cell(rank, i / BAND, i % BAND);
	if (!strcmp(argv[3], "hdf5"))
		through_hdf5(argv[1 + rank % 2], !strcmp(argv[4], "collective"), neighbour);
	else
		through_mpiio(argv[1 + rank % 2], !strcmp(argv[4], "collective"), neighbour);
	for (i = 0; i < ROWS * BAND; i++)
		require(cells[i / BAND][i % BAND] == cell(neighbour, i / BAND, i % BAND),
			"the comparison");
	return MPI_Finalize();
}
