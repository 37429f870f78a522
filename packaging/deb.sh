#!/bin/sh
# deb.sh FOLDER CONTROL DESTINATION: packs the tree that was installed into FOLDER/debian/aotc.
set -eu
folder=$1 control=$2 destination=$3
tree=$folder/debian/aotc

strip "$tree/usr/bin/aotc"
strip --strip-debug "$tree"/usr/lib/*.a
gzip -9n "$tree/usr/share/man/man1/aotc.1"

# dpkg-shlibdeps runs only beside a debian/control.
echo "Source: aotc" > "$folder/debian/control"
install -d -m 755 "$tree/DEBIAN"
depends=$(cd "$folder" && dpkg-shlibdeps -O debian/aotc/usr/bin/aotc)

sed "s/@ARCHITECTURE@/$(dpkg --print-architecture)/; s/@SIZE@/$(du -sk "$tree/usr" | cut -f1)/
     s/@DEPENDS@/${depends#shlibs:Depends=}/" "$control" > "$tree/DEBIAN/control"
(cd "$tree" && find usr -type f | sort | xargs md5sum > DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zgzip --build "$tree" "$destination"
