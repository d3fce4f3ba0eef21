package guard

import (
	"bytes"
	"encoding/gob"
	"io"
	"math"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

const (
	watchdogFlag = "--undo-planted"
	// watchdogScript waits in a shell, which costs far less than a second dsh. It has the slots
	// as descriptors 3 and 4, and the executable as 5, since a command may replace the file.
	watchdogScript = `read -r line; if [ -s /proc/self/fd/3 ] || [ -s /proc/self/fd/4 ]; then ` +
		`exec /proc/self/fd/5 ` + watchdogFlag + `; fi`
)

// watchdog is the process that makes the last review if dsh is killed.
type watchdog struct {
	// The slots take turns to hold the checkpoints, so that one is whole whenever dsh dies.
	slots [2]*os.File
	ended <-chan struct{} // It is nil until the process has been started.
}

// ServeIfHelper makes the last review and never returns, if this process was started to do so.
// main calls it first.
func ServeIfHelper() {
	if len(os.Args) != 2 || os.Args[1] != watchdogFlag {
		return
	}
	for _, fd := range []uintptr{3, 4} {
		var all []checkpoint
		slot := io.NewSectionReader(os.NewFile(fd, "checkpoints"), 0, math.MaxInt64)
		if gob.NewDecoder(slot).Decode(&all) != nil {
			continue
		}
		for _, c := range all {
			c.review()
		}
		break
	}
	os.Exit(0)
}

// save replaces the checkpoints. It starts the process when there first are any.
func (w *watchdog) save(all []checkpoint, options Options) error {
	if len(all) > 0 {
		if err := w.ensureRunning(options); err != nil {
			return err
		}
		// Paths and contents need not be UTF-8, which JSON would require.
		var data bytes.Buffer
		if err := gob.NewEncoder(&data).Encode(all); err != nil {
			return err
		}
		if _, err := w.slots[1].WriteAt(data.Bytes(), 0); err != nil {
			return err
		}
	}
	if w.ended == nil {
		return nil
	}
	w.slots[0], w.slots[1] = w.slots[1], w.slots[0]
	return w.slots[1].Truncate(0)
}

func (w *watchdog) ensureRunning(options Options) error {
	select {
	case <-w.ended:
	default:
		if w.ended != nil {
			return nil
		}
	}
	for i, slot := range w.slots {
		if slot != nil {
			continue
		}
		fd, err := unix.MemfdCreate("checkpoints", unix.MFD_CLOEXEC)
		if err != nil {
			return err
		}
		w.slots[i] = os.NewFile(uintptr(fd), "checkpoints")
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	w.ended, err = options.StartWatchdog(&exec.Cmd{
		Path:       "/bin/sh",
		Args:       []string{"sh", "-c", watchdogScript},
		Dir:        "/",
		Env:        []string{},
		ExtraFiles: []*os.File{w.slots[0], w.slots[1], self},
	})
	return err
}
