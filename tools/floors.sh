#!/bin/sh
# Fails if a source includes a header of another folder that is not on a lower floor. docs/architecture.md has the floors.
# Also fails if a header of POSIX or Windows is included outside ir/base/system_*.c.
set -eu

grep -rn --include="*.[ch]" '^#include "[a-z_]*/' runtime_min ir frontend script kernels passes emit driver | awk -F'[:"]' '
BEGIN {
    floors = split("runtime_min|ir|frontend script|kernels|passes emit|driver", rows, "|")
    for (level = 1; level <= floors; level++)
        for (i = split(rows[level], names, " "); i > 0; i--) floor[names[i]] = level
}
{
    split($1, from, "/")
    split($4, to, "/")
    if (from[1] in floor && to[1] in floor && from[1] != to[1] && floor[to[1]] >= floor[from[1]]) {
        printf "%s:%s: %s/ may not include %s, which is not on a lower floor\n", $1, $2, from[1], $4
        failed = 1
    }
}
END { exit failed }'

! grep -rnE --include="*.[ch]" --exclude="system_*.c" \
    '^#include <(sys/.*|dirent|fcntl|iconv|locale|pthread|signal|spawn|unistd|windows)\.h>' ir frontend script kernels passes emit driver
