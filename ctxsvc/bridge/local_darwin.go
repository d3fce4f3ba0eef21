package bridge

import "golang.org/x/sys/unix"

const traverse = unix.O_RDONLY
