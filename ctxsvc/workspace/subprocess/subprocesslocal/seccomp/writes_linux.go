package seccomp

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/writelog"
)

// maxLoggedBytes bounds what one program adds to the log: some hundred thousand paths.
const maxLoggedBytes = 32 << 20

// writeFlags are those of an open that may change a file.
const writeFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// writing is a system call that changes what is at a path.
type writing struct {
	places  []place
	follows bool // It acts on what a link at the end of the path leads to.
	flags   int  // This is the place of an open's flags among the arguments, if it has them there.
}

// place is where a directory and a path from there are among the arguments.
type place struct {
	dir, path int
	kind      writelog.Kind
}

const workingDir = -1

func writings() map[uint32]writing {
	at, both := []place{{dir: 0, path: 1}}, []place{{0, 1, writelog.Leaves}, {2, 3, writelog.Arrives}}
	first, second := []place{{dir: workingDir, path: 0}}, []place{{dir: workingDir, path: 1}}
	table := map[uint32]writing{
		unix.SYS_OPENAT:    {places: at, follows: true, flags: 2},
		unix.SYS_OPENAT2:   {places: at, follows: true},
		unix.SYS_TRUNCATE:  {places: first, follows: true},
		unix.SYS_FCHMODAT:  {places: at, follows: true},
		unix.SYS_FCHMODAT2: {places: at, follows: true},
		unix.SYS_UNLINKAT:  {places: at},
		unix.SYS_RENAMEAT:  {places: both},
		unix.SYS_RENAMEAT2: {places: both},
		unix.SYS_LINKAT:    {places: []place{{dir: 2, path: 3}}},
		unix.SYS_SYMLINKAT: {places: []place{{dir: 1, path: 2}}},
	}
	if runtime.GOARCH == "amd64" { // Newer architectures lack these, and so their names.
		const open, rename, creat, link, unlink, symlink, chmod = 2, 82, 85, 86, 87, 88, 90
		table[open] = writing{places: first, follows: true, flags: 1}
		table[creat] = writing{places: first, follows: true}
		table[chmod] = writing{places: first, follows: true}
		table[unlink] = writing{places: first}
		table[rename] = writing{places: []place{{workingDir, 0, writelog.Leaves}, {workingDir, 1, writelog.Arrives}}}
		table[link] = writing{places: second}
		table[symlink] = writing{places: second}
	}
	return table
}

// writes is the part of the filter that stops the calls which are to be logged.
func (f filter) writes() (part code) {
	if f.WriteLog == nil || f.oversight == Blind {
		return nil
	}
	table := writings()
	var always []uint32
	for _, number := range slices.Sorted(maps.Keys(table)) {
		if flags := table[number].flags; flags == 0 {
			always = append(always, number)
		} else {
			ifWriting := when(unix.BPF_JSET, writeFlags, notify())
			part = append(part, when(unix.BPF_JEQ, number, load(argument(uint32(flags))), ifWriting, load(callNumber))...)
		}
	}
	return append(part, whenAny(always, notify())...)
}

// scribe logs the writes of one program and its descendants. It judges nothing, so unlike the rest
// of the supervisor it need not be proof against a program that changes the arguments meanwhile.
type scribe struct {
	log      *os.File
	writings map[uint32]writing
	logged   int
	buffer   [unix.PathMax]byte
}

func (s *scribe) note(stopped *notification) {
	made, ok := s.writings[stopped.number]
	if !ok || s.logged > maxLoggedBytes || !s.mayWrite(stopped, made) {
		return
	}
	for _, place := range made.places {
		entry, ok := resolveWritten(s.pathOf(stopped, place), made.follows)
		if ok {
			entry.Time, entry.Kind = time.Now().UnixMilli(), place.kind
			n, _ := s.log.Write(entry.Encode()) // A write that is missed counts as nobody's.
			s.logged += n
		}
	}
}

func (s *scribe) mayWrite(stopped *notification, made writing) bool {
	if stopped.number == unix.SYS_OPENAT2 {
		how := s.peek(stopped, stopped.args[2], 8)
		return len(how) == 8 && binary.NativeEndian.Uint64(how)&writeFlags != 0
	}
	return made.flags == 0 || stopped.args[made.flags]&writeFlags != 0
}

// peek returns up to size bytes of the caller's memory, until the next peek.
func (s *scribe) peek(stopped *notification, address uint64, size int) []byte {
	ours := []unix.Iovec{{Base: &s.buffer[0]}}
	ours[0].SetLen(size)
	n, _ := unix.ProcessVMReadv(int(stopped.thread), ours, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return s.buffer[:max(n, 0)]
}

// pathOf returns an absolute path to what a call names, or "" for a device and the like.
func (s *scribe) pathOf(stopped *notification, at place) string {
	text, _, _ := bytes.Cut(s.peek(stopped, stopped.args[at.path], unix.PathMax), []byte{0})
	name, proc := string(text), "/proc/"+strconv.Itoa(int(stopped.thread))
	if rest, ok := strings.CutPrefix(name, "/proc/self/"); ok {
		return proc + "/" + rest
	}
	switch {
	case name == "" || strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/"):
		return ""
	case path.IsAbs(name):
		return name
	case at.dir == workingDir || int32(stopped.args[at.dir]) == unix.AT_FDCWD:
		return proc + "/cwd/" + name
	}
	return proc + "/fd/" + strconv.Itoa(int(int32(stopped.args[at.dir]))) + "/" + name
}

// resolveWritten finds what a call is about to change. There is nothing if its directory is missing.
func resolveWritten(name string, follows bool) (entry writelog.Entry, ok bool) {
	if name = strings.TrimRight(name, "/"); name == "" {
		return entry, false
	}
	flags := unix.O_PATH | unix.O_CLOEXEC
	if !follows {
		flags |= unix.O_NOFOLLOW
	}
	var missing string
	fd, err := unix.Open(name, flags, 0)
	if err != nil {
		name, missing = path.Split(name)
		if fd, err = unix.Open(name, flags, 0); err != nil {
			return entry, false
		}
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if missing == "" && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
		entry.Prior = time.Unix(stat.Ctim.Unix()).UnixMilli()
	}
	found, err := os.Readlink(ownLink(fd))
	entry.Path = path.Join(found, missing)
	return entry, err == nil
}
