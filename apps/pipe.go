package apps

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// onlyCallersWrite reports whether the processes that can write to a pipe are all
// ancestors of this one. It is false where /proc does not show any.
func onlyCallersWrite(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return false
	}
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd()))
	if err != nil {
		return false
	}
	callers, found := ancestors(), false
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // The pattern is well formed.
	for _, descriptor := range descriptors {
		if !writesTo(descriptor, name) {
			continue
		}
		if !callers[strings.Split(descriptor, "/")[2]] {
			return false
		}
		found = true
	}
	return found
}

// writesTo relies on a descriptor's link having the mode that it was opened with.
func writesTo(descriptor, name string) bool {
	if to, err := os.Readlink(descriptor); err != nil || to != name {
		return false
	}
	link, err := os.Lstat(descriptor)
	return err == nil && link.Mode()&0o200 != 0
}

// ancestors returns the ids of this process and those that it descends from.
func ancestors() map[string]bool {
	found := map[string]bool{}
	for pid := fmt.Sprint(os.Getpid()); !found[pid]; {
		found[pid] = true
		status, _ := os.ReadFile("/proc/" + pid + "/status") // Past the first process, there is none.
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		pid, _, _ = strings.Cut(rest, "\n")
	}
	return found
}
