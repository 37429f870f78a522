#!/bin/sh
# run.sh BOARD PROGRAM [ARGUMENT]
exec qemu-system-arm -machine "$1" -display none -monitor none -serial none \
    -semihosting-config "enable=on,arg=program${3:+,arg=$3}" -kernel "$2"
