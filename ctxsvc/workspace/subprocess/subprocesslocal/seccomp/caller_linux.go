package seccomp

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// caller is a thread that waits in a system call.
type caller struct {
	call   uint64 // call is the kernel's id for the call.
	result int64  // result is what the call is to return.
	proc   int    // proc is its directory in /proc.
	opened []int
}

func (c *caller) close() {
	for _, fd := range c.opened {
		unix.Close(fd)
	}
}

// open returns a descriptor that lasts until the call has been answered.
func (c *caller) open(dir int, path string, flags, resolve uint64) (int, error) {
	fd, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: resolve})
	if err == nil {
		c.opened = append(c.opened, fd)
	}
	return fd, err
}

// read returns up to size bytes of the caller's memory.
func (c *caller) read(address uint64, size int) ([]byte, error) {
	memory, err := c.open(c.proc, "mem", unix.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := unix.Pread(memory, data, int64(address))
	if err != nil {
		return nil, unix.EFAULT
	}
	return data[:n], nil
}

func (c *caller) bytes(address uint64, size int) ([]byte, error) {
	data, err := c.read(address, size)
	if err == nil && len(data) < size {
		err = unix.EFAULT
	}
	return data, err
}

func (c *caller) text(address uint64) (string, error) {
	data, err := c.read(address, unix.PathMax)
	text, _, ended := bytes.Cut(data, []byte{0})
	if err == nil && !ended {
		err = unix.ENAMETOOLONG
	}
	return string(text), err
}

// descriptor opens what one of the caller's descriptors refers to.
func (c *caller) descriptor(number string) (int, error) {
	fd, err := c.open(c.proc, "fd/"+number, unix.O_PATH, 0)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return fd, err
}

// status returns the numbers in a field of the caller's status.
func (c *caller) status(field string) (numbers []int, err error) {
	status, err := os.ReadFile(ownLink(c.proc) + "/status")
	if err != nil {
		return nil, err
	}
	_, listed, _ := strings.Cut(string(status), "\n"+field+":")
	listed, _, _ = strings.Cut(listed, "\n")
	for word := range strings.FieldsSeq(listed) {
		number, err := strconv.Atoi(word)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

// borrow duplicates one of the caller's descriptors, until the call has been answered.
func (c *caller) borrow(number int) (int, error) {
	group, err := c.status("Tgid")
	if err != nil || len(group) == 0 {
		return -1, errors.Join(err, unix.ESRCH)
	}
	process, err := unix.PidfdOpen(group[0], 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	// While the thread lives, the number of its process has not passed to another.
	if err := unix.Faccessat(c.proc, "status", unix.F_OK, 0); err != nil {
		return -1, err
	}
	fd, err := unix.PidfdGetfd(process, number, 0)
	if err == nil {
		c.opened = append(c.opened, fd)
	}
	return fd, err
}

// name is a file as a call names it.
type name struct {
	start int    // start is a descriptor of ours.
	path  string // path leads from there, and is empty for start itself.
	flags uint64 // O_NOFOLLOW or 0
}

// name decodes the file that a call is about, and returns the arguments that follow.
func (c *caller) name(made call, args []uint64) (file name, rest []uint64, err error) {
	var flags uint32
	if made.flags > 0 {
		flags = uint32(args[made.flags])
	}
	if flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return file, nil, unix.EINVAL
	}
	if made.naming == byLink || flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		file.flags = unix.O_NOFOLLOW
	}
	dir := unix.AT_FDCWD
	if made.naming == byDescriptor || made.naming == byDirectory {
		dir, args = int(int32(args[0])), args[1:]
	}
	if made.naming == byDescriptor {
		file.start, err = c.descriptor(strconv.Itoa(dir))
		return file, args, err
	}
	if made.naming == byDirectory && args[0] == 0 { // This is how futimens names an open file.
		file.start, err = c.descriptor(strconv.Itoa(dir))
		return file, args[1:], err
	}
	path, err := c.text(args[0])
	if err != nil {
		return file, nil, err
	}
	if path == "" && flags&unix.AT_EMPTY_PATH == 0 {
		return file, nil, unix.ENOENT
	}
	file.start, file.path, err = c.split(dir, path)
	return file, args[1:], err
}

// split opens the place where a path starts for the caller, and returns the rest of it.
func (c *caller) split(dir int, path string) (start int, rest string, err error) {
	// Here these would lead to our own descriptors. The C library uses them for lchmod.
	for _, prefix := range []string{"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"} {
		if after, ok := strings.CutPrefix(path, prefix); ok {
			number, rest, _ := strings.Cut(after, "/")
			start, err = c.descriptor(number)
			return start, strings.TrimLeft(rest, "/"), err
		}
	}
	if after, ok := strings.CutPrefix(path, "/proc/self/cwd/"); ok {
		dir, path = unix.AT_FDCWD, "./"+after
	}
	switch {
	case strings.HasPrefix(path, "/"):
		start, err = c.open(c.proc, "root", unix.O_PATH, 0)
	case dir == unix.AT_FDCWD:
		start, err = c.open(c.proc, "cwd", unix.O_PATH, 0)
	default:
		start, err = c.descriptor(strconv.Itoa(dir))
	}
	return start, strings.TrimLeft(path, "/"), err
}

// resolve opens the file that a name leads to.
func (c *caller) resolve(named name) (file int, err error) {
	if named.path == "" {
		return named.start, nil
	}
	// The links in /proc would lead wherever we can go, and the caller perhaps not.
	return c.open(named.start, named.path, unix.O_PATH|named.flags, unix.RESOLVE_NO_MAGICLINKS)
}

// withItsRights acts as the caller's user, whom a server also sees as its peer. That
// differs from our own only if root's command has become another user.
func (c *caller) withItsRights(act func() error) error {
	var stat unix.Stat_t
	if err := unix.Fstat(c.proc, &stat); err != nil {
		return err
	}
	if int(stat.Uid) == unix.Geteuid() {
		return act()
	}
	groups, err := c.status("Groups")
	if err != nil {
		return err
	}
	// They stay until the next such caller, since root's rights do not depend on groups.
	if err := unix.Setgroups(groups); err != nil {
		return err
	}
	user, group := unix.Geteuid(), unix.Getegid()
	defer func() { _, _ = setEffective(unix.SYS_SETRESUID, user), setEffective(unix.SYS_SETRESGID, group) }()
	if err := setEffective(unix.SYS_SETRESGID, int(stat.Gid)); err != nil {
		return err
	}
	if err := setEffective(unix.SYS_SETRESUID, int(stat.Uid)); err != nil {
		return err
	}
	return act()
}

// setEffective sets a user or a group for this thread. Go's own functions set it for all.
func setEffective(call uintptr, id int) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, unchanged, uintptr(id), unchanged); errno != 0 {
		return errno
	}
	return nil
}

// ownLink is a path to what one of our descriptors refers to.
func ownLink(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
