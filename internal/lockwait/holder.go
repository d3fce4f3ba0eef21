package lockwait

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Holder describes the other process that has one of these files locked for writing.
// It asks /proc, because closing a file that it had opened to ask with fcntl would drop
// this process's own locks on it. Without /proc it cannot name one.
func Holder(paths ...string) string {
	var inodes []string
	for _, path := range paths {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil {
			inodes = append(inodes, fmt.Sprint(stat.Ino))
		}
	}
	table, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(table)) {
		// For example: 1: POSIX ADVISORY WRITE 4242 08:01:1234 120 120
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[3] != "WRITE" {
			continue
		}
		// On btrfs and overlayfs the device is not the one that stat gives, so it is not compared.
		inode := fields[5][strings.LastIndex(fields[5], ":")+1:]
		if pid, _ := strconv.Atoi(fields[4]); pid > 0 && pid != os.Getpid() && slices.Contains(inodes, inode) {
			return describe(pid)
		}
	}
	return "another process"
}

func describe(pid int) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if strings.Contains(string(status), "\nState:\tT") {
		return fmt.Sprintf("process %d, which is suspended (fg or kill -CONT %[1]d continues it)", pid)
	}
	return fmt.Sprintf("process %d", pid)
}
