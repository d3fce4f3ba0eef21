package snapshotlocal

import (
	"time"

	"golang.org/x/sys/unix"
)

// birth returns when a file was made, if the file system knows that, and how many names it has.
func birth(path string) (born time.Time, names int, known bool) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return time.Unix(stat.Btim.Unix()), int(stat.Nlink), err == nil && stat.Btim.Sec > 0
}
