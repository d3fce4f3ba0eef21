// Package attributes governs changes to the mode, owner, times and extended
// attributes of files, which Landlock leaves open.
//
// A system call filter cannot see a path, so it stops each such call and a
// supervisor outside the sandbox makes it in the program's place. The supervisor
// opens the file once, and both judges and changes what it opened, so nothing
// that the program does meanwhile can redirect it.
package attributes

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Forbid keeps this thread and its children from changing any file's attributes.
func Forbid() error {
	_, err := install(refusal(unix.EACCES), 0)
	return err
}

// Intercept hands the changes of this thread and its children to a listener, which
// the caller must supervise. A process can have only one listener. If an outer
// sandbox holds it, Intercept forbids all changes and returns nil.
func Intercept() (*Listener, error) {
	// A signal must not interrupt a call that is being made. This needs Linux 5.19.
	fd, err := install(unix.SECCOMP_RET_USER_NOTIF, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		fd, err = install(unix.SECCOMP_RET_USER_NOTIF, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err != nil {
		return nil, Forbid()
	}
	return &Listener{fd}, nil
}

// install adds a filter that answers each change with a verdict.
func install(verdict uint32, flags uintptr) (listener int, err error) {
	filter, err := assemble(verdict)
	if err != nil {
		return -1, err
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW // or older kernels would slow the program down
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return -1, fmt.Errorf("cannot guard the attributes of files: %w", errno)
	}
	return int(fd), nil
}

// code is a part of a filter.
type code = []unix.SockFilter

// Where struct seccomp_data holds what the filter looks at.
const (
	callNumber     = 0
	convention     = 4
	secondArgument = 24
)

func assemble(verdict uint32) (code, error) {
	native := rules(verdict, slices.Collect(maps.Keys(calls())), unix.SYS_IOCTL, unix.SYS_SECCOMP)
	var conventions code
	switch runtime.GOARCH {
	case "arm64":
		conventions = when(unix.BPF_JEQ, unix.AUDIT_ARCH_AARCH64, native)
	case "amd64":
		// 32-bit programs number their calls differently. They run, but are not served.
		const ioctl386, seccomp386 = 54, 354
		changes386 := []uint32{15, 16, 30, 94, 95, 182, 198, 207, 212, 226, 227, 228, 235, 236, 237, 271, 298, 299, 306, 320, 412, 452}
		conventions = slices.Concat(
			when(unix.BPF_JEQ, unix.AUDIT_ARCH_X86_64, native),
			when(unix.BPF_JEQ, unix.AUDIT_ARCH_I386, rules(refusal(unix.EACCES), changes386, ioctl386, seccomp386)),
		)
	default:
		return nil, fmt.Errorf("cannot guard the attributes of files on %s: install bubblewrap", runtime.GOARCH)
	}
	return slices.Concat(load(convention), conventions, answer(refusal(unix.ENOSYS))), nil
}

// rules is the filter for one calling convention.
func rules(verdict uint32, changes []uint32, ioctl, seccomp uint32) code {
	const (
		firstX32Call      = 0x40000000
		setExtendedFlags  = 0x401c5820 // FS_IOC_FSSETXATTR
		setFlagsFrom32Bit = 0x40046602 // FS_IOC32_SETFLAGS
	)
	allow, absent := answer(unix.SECCOMP_RET_ALLOW), answer(refusal(unix.ENOSYS))
	// Programs fall back from these, which are recent and have one number everywhere.
	recent := []uint32{unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR, unix.SYS_IO_URING_SETUP}
	chattr := []uint32{unix.FS_IOC_SETFLAGS, setFlagsFrom32Bit, setExtendedFlags, unix.FS_IOC_ENABLE_VERITY}
	// A listener of the program's own would take over from ours if the supervisor died.
	noListener := when(unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, answer(refusal(unix.EBUSY)))
	return slices.Concat(
		load(callNumber),
		when(unix.BPF_JGE, firstX32Call, absent),
		whenAny(recent, absent),
		whenAny(changes, answer(verdict)),
		when(unix.BPF_JEQ, ioctl, load(secondArgument), whenAny(chattr, answer(refusal(unix.EACCES))), allow),
		when(unix.BPF_JEQ, seccomp, load(secondArgument), noListener, allow),
		allow,
	)
}

func refusal(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

func load(offset uint32) code {
	return code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func answer(verdict uint32) code { return code{{Code: unix.BPF_RET, K: verdict}} }

// when runs the parts if what was last loaded passes a comparison with value.
func when(comparison uint16, value uint32, parts ...code) code {
	body := slices.Concat(parts...)
	return append(code{{Code: unix.BPF_JMP | comparison, K: value, Jf: uint8(len(body))}}, body...)
}

func whenAny(values []uint32, body code) (tests code) {
	for _, value := range values {
		tests = append(tests, when(unix.BPF_JEQ, value, body)...)
	}
	return tests
}
