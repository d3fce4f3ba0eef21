package fslocal

import "golang.org/x/sys/unix"

// traverse opens a directory only to reach its entries.
const traverse = unix.O_PATH
