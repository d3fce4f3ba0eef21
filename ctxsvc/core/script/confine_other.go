//go:build !linux

package script

import "os"

func executable() (string, error) { return os.Executable() }

// confine leaves memory to the watchdog: RLIMIT_DATA covers mmap only on Linux.
func confine(uint64) error { return nil }
