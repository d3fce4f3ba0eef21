//go:build !linux

package guard

import "errors"

// watchdog does nothing here, since the processes that commands leave behind could outlive it.
type watchdog struct{}

func (*watchdog) save([]checkpoint, Options) error { return errors.ErrUnsupported }

// ServeIfHelper returns at once, since only Linux has a watchdog.
func ServeIfHelper() {}
