# SPDX-License-Identifier: GPL-2.0-or-later
# "make rpm" fills in the version.
Name:           weft
Version:        @VERSION@
Release:        1%{?dist}
Summary:        Parallel filesystem for HPC and AI clusters
License:        GPL-2.0-or-later
Source0:        weft-%{version}.tar.gz

BuildRequires:  gcc make python3-docutils
BuildRequires:  pkgconfig(jansson) pkgconfig(jemalloc) pkgconfig(libibverbs) pkgconfig(libisal)
BuildRequires:  pkgconfig(libkmod) pkgconfig(libmicrohttpd) pkgconfig(libnl-genl-3.0)
BuildRequires:  pkgconfig(librdmacm) pkgconfig(libsodium) pkgconfig(libsystemd)
BuildRequires:  pkgconfig(liburing) pkgconfig(mount) pkgconfig(nettle) pkgconfig(rocksdb)
BuildRequires:  pkgconfig(smartcols) pkgconfig(uuid) pkgconfig(libcurl)

%global settings PREFIX=%{_prefix} SBINDIR=%{_sbindir} MOUNTDIR=%{_sbindir} WERROR=

%description
Weft stripes files over object targets, and its clients cache under leases.

%package dkms
Summary:        Kernel modules of the Weft parallel filesystem, for DKMS
BuildArch:      noarch
Requires:       dkms gcc make
Requires(post): dkms
Requires(preun): dkms

%description dkms
The sources of weft.ko and weftnet.ko, which DKMS builds for each kernel.

%package client
Summary:        Client programs of the Weft parallel filesystem
Recommends:     weft-dkms = %{version}-%{release}

%description client
The mount helper, and weft, which sets and shows how files are striped.

%package server
Summary:        Servers of the Weft parallel filesystem
Suggests:       etcd

%description server
weftd, which serves targets, and weftctl, which formats and administers them.

%prep
%setup -q

%build
%set_build_flags
%make_build %{settings} installable

%install
for part in dkms client server; do
	make %{settings} DESTDIR="$PWD/build/$part" install-$part
	# The star matches a manual page once it is compressed.
	find build/$part -type f -printf '/%%P\n' | sed '\|/man/|s/$/*/' >$part.files
	find build/$part -type d -path '*/weft*' -printf '%%%%dir /%%P\n' |
		grep ' .*/weft' >>$part.files || :
	mkdir -p %{buildroot}
	cp -a build/$part/. %{buildroot}
done

%post dkms
dkms add -m weft -v %{version} --rpm_safe_upgrade || :
dkms install -m weft -v %{version} || :

%preun dkms
dkms remove -m weft -v %{version} --all --rpm_safe_upgrade || :

%post client
if [ "$1" = 1 ]; then
	systemctl enable weft-umount.service || :
	[ ! -d /run/systemd/system ] || systemctl start weft-umount.service || :
fi

%preun client
[ "$1" != 0 ] || systemctl disable weft-umount.service || :

%post server
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%preun server
if [ "$1" = 0 ]; then
	[ ! -d /run/systemd/system ] || systemctl stop 'weftd@*.service' || :
	rm -f /etc/systemd/system/multi-user.target.wants/weftd@*.service
fi

%files dkms -f dkms.files
%license COPYING

%files client -f client.files
%license COPYING
%doc README

%files server -f server.files
%license COPYING
%doc Documentation/*.rst
