package seccomp

import (
	"encoding/binary"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// call is a system call that changes a file's attributes.
type call struct {
	naming naming
	decode decoder
	flags  int // flags is the place of its AT_ flags among the arguments, if it has any.
}

// naming is how the leading arguments of a call name its file.
type naming int

const (
	byPath       naming = iota
	byLink              // The call takes a path whose last link is not followed.
	byDescriptor        // The call takes an open file.
	byDirectory         // The call takes an open directory, then a path from there.
)

// decoder reads the arguments that follow the file's name.
type decoder func(from *caller, args []uint64) (change, error)

// change is what a call does to the file that a path leads to.
type change func(path string) error

func calls() map[uint32]call {
	table := map[uint32]call{
		unix.SYS_FCHMOD:       {naming: byDescriptor, decode: mode},
		unix.SYS_FCHMODAT:     {naming: byDirectory, decode: mode},
		unix.SYS_FCHMODAT2:    {naming: byDirectory, decode: mode, flags: 3},
		unix.SYS_FCHOWN:       {naming: byDescriptor, decode: owner},
		unix.SYS_FCHOWNAT:     {naming: byDirectory, decode: owner, flags: 4},
		unix.SYS_UTIMENSAT:    {naming: byDirectory, decode: times(fromTimespec), flags: 3},
		unix.SYS_SETXATTR:     {naming: byPath, decode: setExtended},
		unix.SYS_LSETXATTR:    {naming: byLink, decode: setExtended},
		unix.SYS_FSETXATTR:    {naming: byDescriptor, decode: setExtended},
		unix.SYS_REMOVEXATTR:  {naming: byPath, decode: removeExtended},
		unix.SYS_LREMOVEXATTR: {naming: byLink, decode: removeExtended},
		unix.SYS_FREMOVEXATTR: {naming: byDescriptor, decode: removeExtended},
	}
	if runtime.GOARCH == "amd64" { // Newer architectures lack these, and so their names.
		const chmod, chown, lchown, utime, utimes, futimesat = 90, 92, 94, 132, 235, 261
		table[chmod] = call{naming: byPath, decode: mode}
		table[chown] = call{naming: byPath, decode: owner}
		table[lchown] = call{naming: byLink, decode: owner}
		table[utime] = call{naming: byPath, decode: times(fromSeconds)}
		table[utimes] = call{naming: byPath, decode: times(fromTimeval)}
		table[futimesat] = call{naming: byDirectory, decode: times(fromTimeval)}
	}
	return table
}

// changeAttributes makes a change that the rules allow.
func (l *Listener) changeAttributes(from *caller, number uint32, made call, args []uint64) error {
	named, args, err := from.name(made, args)
	if err != nil {
		return err
	}
	apply, err := made.decode(from, args)
	if err != nil {
		return err
	}
	return from.withItsRights(func() error {
		file, err := from.resolve(named)
		if err != nil {
			return err
		}
		path, err := locate(from, file)
		switch {
		case err != nil:
		case path == "" || l.Changeable(path) && l.Changeable(strings.TrimSuffix(path, unlinked)):
			return apply(ownLink(file))
		// Scripts touch it in the place of a log.
		case path == os.DevNull && number == unix.SYS_UTIMENSAT:
			return nil
		}
		return unix.EACCES
	})
}

func mode(_ *caller, args []uint64) (change, error) {
	return func(path string) error { return unix.Chmod(path, uint32(args[0])) }, nil
}

func owner(_ *caller, args []uint64) (change, error) {
	return func(path string) error { return unix.Chown(path, int(int32(args[0])), int(int32(args[1]))) }, nil
}

// times decodes the times of access and of change, of which each is a T. None means now.
func times[T any](convert func(T) unix.Timespec) decoder {
	return func(from *caller, args []uint64) (change, error) {
		var pair []unix.Timespec
		if args[0] != 0 {
			var given [2]T
			data, err := from.bytes(args[0], binary.Size(given))
			if err == nil {
				_, err = binary.Decode(data, binary.NativeEndian, &given)
			}
			if err != nil {
				return nil, err
			}
			pair = []unix.Timespec{convert(given[0]), convert(given[1])}
		}
		return func(path string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, path, pair, 0) }, nil
	}
}

func fromTimespec(t unix.Timespec) unix.Timespec { return t }

func fromTimeval(t unix.Timeval) unix.Timespec {
	return unix.Timespec{Sec: t.Sec, Nsec: t.Usec * 1000}
}

func fromSeconds(t int64) unix.Timespec {
	converted, _ := unix.TimeToTimespec(time.Unix(t, 0)) // It fails only on 32-bit machines.
	return converted
}

func setExtended(from *caller, args []uint64) (change, error) {
	const maxSize = 64 << 10 // This is the kernel's own limit.
	if args[2] > maxSize {
		return nil, unix.E2BIG
	}
	name, err := from.text(args[0])
	if err != nil {
		return nil, err
	}
	value, err := from.bytes(args[1], int(args[2]))
	return func(path string) error { return unix.Setxattr(path, name, value, int(int32(args[3]))) }, err
}

func removeExtended(from *caller, args []uint64) (change, error) {
	name, err := from.text(args[0])
	return func(path string) error { return unix.Removexattr(path, name) }, err
}
