package seccomp

import (
	"errors"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Supported reports whether there is a filter for this kind of processor.
func Supported() bool { return runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" }

// Oversight is how much a supervisor can do on this system.
type Oversight int

// The degrees of oversight.
const (
	// Blind means that it cannot read the arguments of a call.
	Blind Oversight = iota
	// Judging means that it cannot borrow a program's sockets, as under Docker's default
	// profile. It lets a call go on after judging it, so a second thread could redirect it.
	Judging
	// Acting means that it makes the calls itself.
	Acting
)

// Probe finds out what a supervisor can do here.
func Probe() Oversight {
	yama, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // Without Yama there is no such file.
	if scope := strings.TrimSpace(string(yama)); scope == "3" || scope == "2" && os.Geteuid() != 0 {
		return Blind
	}
	if _, err := unix.PidfdGetfd(-1, 0, 0); !errors.Is(err, unix.EBADF) {
		return Judging
	}
	return Acting
}
