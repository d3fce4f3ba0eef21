package subprocesslocal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// executable stays right when the file is replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

func becomeKeeper() error {
	// This keeps from programs what dsh inherited. It needs Linux 5.11.
	_ = unix.CloseRange(controlFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	return errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		// A program must not reach the keeper's memory, which has more rights than it.
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	)
}

// descendants lists the processes below this one, each after its parent.
func descendants() []process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		p, state := process{pid: pid}, ""
		afterName := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		if _, err := fmt.Sscan(afterName, &state, &p.parent, &p.group, &p.session); err == nil {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := []process{{pid: os.Getpid()}}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found[1:]
}
