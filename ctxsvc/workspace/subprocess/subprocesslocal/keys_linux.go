package subprocesslocal

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// awaitsKeys reports whether the leader of a group, or a descendant in that group, is blocked on
// the terminal's input. It returns nil if the kernel does not show that.
func awaitsKeys(master, group int) *bool {
	modes, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err != nil {
		return nil
	}
	isRaw := modes.Lflag&unix.ICANON == 0
	var shown bool
	for pids := []string{strconv.Itoa(group)}; len(pids) > 0; pids = pids[1:] {
		pid, _ := strconv.Atoi(pids[0])
		if own, _ := unix.Getpgid(pid); own != group {
			continue
		}
		reads, known := readsTerminal(pids[0], isRaw)
		if reads {
			unread, _ := unix.IoctlGetInt(master, unix.TIOCINQ)
			return new(unread == 0)
		}
		shown = shown || known
		pids = append(pids, children(pids[0])...)
	}
	if !shown {
		return nil
	}
	return new(false)
}

// readsTerminal looks at the system calls that a process's threads are in. What a poll waits for is
// not shown, so it counts only on a raw terminal, as a line editor makes it, and while no thread runs.
func readsTerminal(pid string, isRaw bool) (reads, known bool) {
	var polls, runs bool
	threads, _ := os.ReadDir(filepath.Join("/proc", pid, "task"))
	for _, thread := range threads {
		state, err := os.ReadFile(filepath.Join("/proc", pid, "task", thread.Name(), "syscall"))
		if err != nil {
			continue
		}
		known = true
		var call int
		var first uint64
		if _, err := fmt.Sscanf(string(state), "%d 0x%x", &call, &first); err != nil {
			runs = true
			continue
		}
		if call == unix.SYS_READ || call == unix.SYS_READV {
			file, _ := os.Readlink(fmt.Sprintf("/proc/%s/fd/%d", pid, first))
			if file == "/dev/tty" || strings.HasPrefix(file, "/dev/pts/") {
				return true, true
			}
		}
		isSleep := call == unix.SYS_PSELECT6 && first == 0
		polls = polls || isPoll(call) && !isSleep
	}
	return polls && isRaw && !runs, known
}

func isPoll(call int) bool {
	calls := []int{unix.SYS_PSELECT6, unix.SYS_PPOLL, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2}
	if runtime.GOARCH == "amd64" { // Newer processors never had these.
		const poll, selectCall, epollWait = 7, 23, 232
		calls = append(calls, poll, selectCall, epollWait)
	}
	return slices.Contains(calls, call)
}
