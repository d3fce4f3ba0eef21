package script

import (
	"fmt"
	"os"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
)

// executable names the running binary even after its file is replaced or removed.
func executable() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err != nil {
		return os.Executable()
	}
	return self, nil
}

// confine lets the process map that many more bytes, and takes away the network and
// all files but the time zones if the kernel has Landlock.
func confine(bytes uint64) error {
	var skip, dataPages uint64
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(statm), &skip, &skip, &skip, &skip, &skip, &dataPages)
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, dataPages*uint64(os.Getpagesize())+bytes*mappedPerByte)
	limit.Max = limit.Cur
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	// A second fence: scripts have no way to name a file or a host, only a time zone.
	_ = landlock.V11.BestEffort().Restrict(landlock.RODirs("/usr/share/zoneinfo").IgnoreIfMissing())
	return nil
}
