//go:build !linux

package subprocesslocal

import (
	"errors"
	"os"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

func executable() (string, error) { return os.Executable() }

// newLedger returns a placeholder, since Seatbelt itself judges sockets.
func newLedger() (*os.File, error) { return os.Open(os.DevNull) }

func newRuleset([]subprocess.Rule) (*os.File, error) { return nil, errors.ErrUnsupported }

func becomeKeeper() error { return nil }

func (request) isolate([]int, func()) error { return errors.ErrUnsupported }

// awaitsKeys cannot tell without Linux's /proc.
func awaitsKeys(int, int) *bool { return nil }

// descendants finds none, since orphans cannot be adopted here. Only process
// groups are signalled.
func descendants() []process { return nil }
