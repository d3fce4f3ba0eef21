package snapshotlocal

import (
	"time"

	"golang.org/x/sys/unix"
)

// birth returns when a file was made, if the file system knows that, and how many names it has.
func birth(path string) (born time.Time, names int, known bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_NLINK, &stat)
	known = err == nil && stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec > 0
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), int(stat.Nlink), known
}
