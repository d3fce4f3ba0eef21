package local

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// executable stays right when the file is replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

func becomeKeeper() error {
	_ = unix.CloseRange(controlFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) // what dsh inherited; needs Linux 5.11
	return errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		// A program must not reach the keeper's memory, which has more rights than it.
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	)
}

// isolated runs fork on a thread that is restricted for good and then discarded.
// Restrictions pass to children, so no further program is needed to apply them.
func isolated(rulesets []int, frozenAttributes bool, fork func()) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the main thread cannot be discarded
			defer runtime.UnlockOSThread()
			done <- isolated(rulesets, frozenAttributes, fork)
			return
		}
		err := restrictThread(rulesets)
		if err == nil && frozenAttributes {
			err = freezeAttributes()
		}
		if err == nil {
			fork()
		}
		done <- err
	}()
	return <-done
}

// keptCapabilities let root work on files that others own, as it is used to.
// The rest could undo mounts, open devices or inspect other processes.
const keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE

func restrictThread(rulesets []int) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	kept := [2]unix.CapUserData{{Effective: held[0].Effective & keptCapabilities, Permitted: held[0].Permitted & keptCapabilities}}
	err := errors.Join(unix.Capset(&header, &kept[0]), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	for _, ruleset := range rulesets {
		err = errors.Join(err, landlock.LandlockRestrictSelf(ruleset, 0))
	}
	return err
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
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &p.group, &p.session); err == nil {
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
