package seccomp

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// unlinked follows the path of an open file that has lost that name, though perhaps not all.
const unlinked = " (deleted)"

// locate returns the canonical path of an open file, or "" if it has none.
func locate(from *caller, file int) (string, error) {
	path, err := os.Readlink(ownLink(file))
	opened, unknown := describe(file)
	if err = errors.Join(err, unknown); err != nil {
		return "", err
	}
	kind := opened.Mode & unix.S_IFMT
	isAnonymous := !filepath.IsAbs(path) && (kind == unix.S_IFIFO || kind == unix.S_IFSOCK)
	if opened.Nlink == 0 && strings.HasSuffix(path, unlinked) || isAnonymous {
		return "", nil
	}
	// A file on a mount of the caller's own making can show any path. So the path must lead
	// to the file here too, or, as that may just have been renamed, through its mount.
	for place := path; ; place = filepath.Dir(place) {
		again, _ := from.open(unix.AT_FDCWD, place, unix.O_PATH|unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS)
		found, err := describe(again)
		sameDevice := found.Dev_major == opened.Dev_major && found.Dev_minor == opened.Dev_minor
		sameFile := place == path && found.Ino == opened.Ino && sameDevice
		if err == nil && (sameFile || found.Mnt_id == opened.Mnt_id) {
			return path, nil
		}
		if place == filepath.Dir(place) {
			return "", unix.ESTALE
		}
	}
}

func describe(fd int) (stat unix.Statx_t, err error) {
	const wanted = unix.STATX_TYPE | unix.STATX_NLINK | unix.STATX_INO | unix.STATX_MNT_ID
	err = unix.Statx(fd, "", unix.AT_EMPTY_PATH, wanted, &stat)
	return stat, err
}
