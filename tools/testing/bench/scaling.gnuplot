# SPDX-License-Identifier: GPL-2.0-or-later
set terminal svg size 560,360 background "white"
set output "scaling.svg"
set title "One file, one process, in emulated guests"
set xlabel "OSTs"
set ylabel "MiB/s"
set key top left
set xrange [0:8.5]
set yrange [0:]
set xtics (1, 2, 4, 8)
plot "scaling.dat" using 1:2 with lines dashtype 2 linecolor "gray" title "sum of the disks", \
     "" using 1:3 with linespoints title "write", "" using 1:4 with linespoints title "read"
