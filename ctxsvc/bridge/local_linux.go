package bridge

import "golang.org/x/sys/unix"

// traverse opens a directory that the user may pass through but not list.
const traverse = unix.O_PATH
