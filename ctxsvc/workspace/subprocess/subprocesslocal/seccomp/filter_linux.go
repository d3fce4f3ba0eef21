// Package seccomp governs what mounts and Landlock leave open: which sockets a
// program connects to, what it does to terminals, and the attributes of files.
//
// A system call filter cannot see a path or an address, so it stops each such call
// and a supervisor outside the sandbox makes it in the program's place. The
// supervisor reads the arguments once, and both judges and uses what it read, so
// nothing that the program does meanwhile can redirect it.
package seccomp

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Rules say what the filtered programs may do.
type Rules struct {
	// Landlock is set if no mounts guard the attributes of files or give the programs
	// terminals of their own.
	Landlock bool
	// Changeable reports whether the attributes of the file at a canonical path may be
	// changed under Landlock. If it is nil, none may.
	Changeable func(path string) bool
	// Reachable reports whether a Unix socket that is not in Ledger may be connected to.
	// It gets a canonical path, or an abstract name after an "@".
	Reachable func(address string) bool
	// Offline leaves of the network only TCP over loopback to the sockets in Ledger.
	Offline bool
	Ledger  Ledger
}

// Install filters this thread and its children. The caller must supervise the listener.
// Where there can be none, as when an outer sandbox holds the only one that a process
// may have, it is nil and whatever would need a supervisor is refused.
func Install(rules Rules) (*Listener, error) {
	if !Supported() {
		return nil, fmt.Errorf("cannot filter system calls on %s", runtime.GOARCH)
	}
	f := filter{rules, Probe()}
	if f.oversight != Blind {
		// A signal must not interrupt a call that is being made. This needs Linux 5.19.
		fd, err := f.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
		if errors.Is(err, unix.EINVAL) {
			fd, err = f.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
		}
		if err == nil {
			return &Listener{fd, f}, nil
		}
	}
	f.oversight = Blind
	_, err := f.install(0)
	return nil, err
}

type filter struct {
	Rules
	oversight Oversight
}

func (f filter) install(flags uintptr) (listener int, err error) {
	instructions := f.assemble()
	program := &unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	// Without it, older kernels would slow the program down.
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return -1, fmt.Errorf("cannot filter system calls: %w", errno)
	}
	return int(fd), nil
}

func (f filter) assemble() code {
	conventions := when(unix.BPF_JEQ, unix.AUDIT_ARCH_AARCH64, f.native())
	if runtime.GOARCH == "amd64" {
		conventions = slices.Concat(
			when(unix.BPF_JEQ, unix.AUDIT_ARCH_X86_64, f.native()),
			when(unix.BPF_JEQ, unix.AUDIT_ARCH_I386, f.i386()),
		)
	}
	return slices.Concat(load(convention), conventions, refuse(unix.ENOSYS))
}

func (f filter) native() code {
	var changes code
	if f.Landlock {
		verdict := notify()
		if f.Changeable == nil || f.oversight == Blind {
			verdict = refuse(unix.EACCES)
		}
		changes = whenAny(slices.Sorted(maps.Keys(calls())), verdict)
	}
	return slices.Concat(
		load(callNumber),
		changes,
		f.sockets(),
		f.terminals(),
		f.common(unix.SYS_IOCTL, unix.SYS_SECCOMP),
	)
}

// i386 is for 32-bit programs, which number their calls differently. They run, but are not served.
func (f filter) i386() code {
	const ioctl, seccomp = 54, 354
	const socketcall, sendmmsg, socket, connect, listen, sendto, sendmsg = 102, 345, 359, 362, 363, 369, 370
	var changes code
	if f.Landlock {
		changes = whenAny([]uint32{
			15, 16, 30, 94, 95, 182, 198, 207, 212, 226, 227, 228, 235, 236, 237, 271, 298, 299, 306, 320, 412, 452,
		}, refuse(unix.EACCES))
	}
	return slices.Concat(
		load(callNumber),
		changes,
		whenAny([]uint32{socketcall, sendmmsg, socket, connect, listen, sendto, sendmsg}, refuse(unix.EPERM)),
		f.common(ioctl, seccomp),
	)
}

// common ends the filter of each calling convention.
func (f filter) common(ioctl, seccomp uint32) code {
	const (
		firstX32Call      = 0x40000000
		setExtendedFlags  = 0x401c5820 // FS_IOC_FSSETXATTR
		setFlagsFrom32Bit = 0x40046602 // FS_IOC32_SETFLAGS
	)
	// Programs fall back from these, which are recent and have one number everywhere.
	recent := []uint32{unix.SYS_IO_URING_SETUP}
	// These two put input into a terminal, as if the user had typed it.
	requests := whenAny([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, refuse(unix.EPERM))
	if f.Landlock {
		recent = append(recent, unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR)
		chattr := []uint32{unix.FS_IOC_SETFLAGS, setFlagsFrom32Bit, setExtendedFlags, unix.FS_IOC_ENABLE_VERITY}
		requests = append(requests, whenAny(chattr, refuse(unix.EACCES))...)
	}
	// A listener of the program's own would take over from ours if the supervisor died.
	noListener := when(unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, refuse(unix.EBUSY))
	return slices.Concat(
		when(unix.BPF_JGE, firstX32Call, refuse(unix.ENOSYS)),
		whenAny(recent, refuse(unix.ENOSYS)),
		when(unix.BPF_JEQ, ioctl, load(argument(1)), requests, allow()),
		when(unix.BPF_JEQ, seccomp, load(argument(1)), noListener, allow()),
		allow(),
	)
}

// sockets is the part of the filter for sockets.
func (f filter) sockets() code {
	var calls, families code
	if f.oversight == Blind {
		families = when(unix.BPF_JEQ, unix.AF_UNIX, refuse(unix.EPERM))
	} else {
		calls = whenAny([]uint32{unix.SYS_BIND, unix.SYS_CONNECT}, notify())
	}
	// No network namespace holds these, which lead to the host of a virtual machine.
	families = append(families, when(unix.BPF_JEQ, unix.AF_VSOCK, refuse(unix.EPERM))...)
	if !f.Offline {
		return append(calls, when(unix.BPF_JEQ, unix.SYS_SOCKET, load(argument(0)), families, allow())...)
	}
	unreachable := refuse(unix.ENETUNREACH)
	families = append(families, whenAny([]uint32{unix.AF_UNIX, unix.AF_NETLINK}, allow())...)
	if f.oversight == Acting {
		const typeBits = 0xf
		protocols := whenAny([]uint32{0, unix.IPPROTO_TCP}, allow())
		onlyTCP := when(unix.BPF_JEQ, unix.SOCK_STREAM, load(argument(2)), protocols)
		internet := []uint32{unix.AF_INET, unix.AF_INET6}
		families = append(families, whenAny(internet, load(argument(1)), keep(typeBits), onlyTCP, unreachable)...)
		calls = append(calls, when(unix.BPF_JEQ, unix.SYS_LISTEN, notify())...)
	}
	// TCP Fast Open connects as it sends.
	noFastOpen := slices.Concat(when(unix.BPF_JSET, unix.MSG_FASTOPEN, refuse(unix.EOPNOTSUPP)), allow())
	return slices.Concat(
		calls,
		when(unix.BPF_JEQ, unix.SYS_SOCKET, load(argument(0)), families, unreachable),
		when(unix.BPF_JEQ, unix.SYS_SENDMSG, load(argument(2)), noFastOpen),
		whenAny([]uint32{unix.SYS_SENDTO, unix.SYS_SENDMMSG}, load(argument(3)), noFastOpen),
	)
}

// terminals stops the calls that may open the far end of a pseudo-terminal. The flags
// tell them from nearly all other opens, which must stay fast.
func (f filter) terminals() code {
	if !f.Landlock || f.oversight != Acting {
		return nil
	}
	asTerminal := slices.Concat(
		keep(unix.O_ACCMODE|unix.O_NOCTTY|unix.O_CREAT),
		when(unix.BPF_JEQ, unix.O_RDWR|unix.O_NOCTTY, notify()),
		allow(),
	)
	return slices.Concat(
		when(unix.BPF_JEQ, unix.SYS_OPENAT, load(argument(2)), asTerminal),
		when(unix.BPF_JEQ, unix.SYS_IOCTL, load(argument(1)),
			when(unix.BPF_JEQ, unix.TIOCGPTPEER, notify()), load(callNumber)),
	)
}
