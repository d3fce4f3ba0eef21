package local

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// freezeAttributes keeps this thread and its children from changing any file's
// mode, owner, times or extended attributes. Landlock does not govern those.
func freezeAttributes() error {
	calls := []uint32{
		unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
		unix.SYS_IO_URING_SETUP, // a ring can set extended attributes unseen
	}
	var architecture uint32
	switch runtime.GOARCH {
	case "amd64": // chmod, chown, lchown, utime, utimes and futimesat, which newer architectures lack
		architecture, calls = unix.AUDIT_ARCH_X86_64, append(calls, 90, 92, 94, 132, 235, 261)
	case "arm64":
		architecture = unix.AUDIT_ARCH_AARCH64
	default:
		return fmt.Errorf("cannot freeze the attributes of files on %s: install bubblewrap", runtime.GOARCH)
	}
	const (
		load, jump                   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_K
		numberOffset, archOffset     = 0, 4 // in struct seccomp_data
		firstNumberOfAnotherAMD64ABI = 0x40000000
	)
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}
	// Another calling convention numbers its calls differently, so it gets none.
	filter := []unix.SockFilter{
		{Code: load, K: archOffset}, {Code: jump | unix.BPF_JEQ, K: architecture, Jt: 1}, refuse,
		{Code: load, K: numberOffset}, {Code: jump | unix.BPF_JGE, K: firstNumberOfAnotherAMD64ABI, Jf: 1}, refuse,
	}
	for _, call := range calls {
		filter = append(filter, unix.SockFilter{Code: jump | unix.BPF_JEQ, K: call, Jf: 1}, refuse)
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program))); errno != 0 {
		return fmt.Errorf("cannot freeze the attributes of files: %w", errno)
	}
	return nil
}
