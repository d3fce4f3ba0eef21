//go:build !linux

package writelog

import "errors"

// New fails, since only Linux shows a supervisor what a program writes.
func New() (*Log, error) { return nil, errors.ErrUnsupported }

func (l *Log) release() {}
