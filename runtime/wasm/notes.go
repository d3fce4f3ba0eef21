package wasm

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	keptLogLines    = 200
	logsEverySecond = 100 // beyond this, what a guest prints is kept but not passed on
)

// notes is what a row's status shows of its guest, whichever version wrote it.
type notes struct {
	mu        sync.Mutex
	lines     []string
	lastCrash error
	second    time.Time // when the count began
	logged    int
}

func (n *notes) print(c *cordis.Context, printed string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lines = append(n.lines, strings.Split(printed, "\n")...)
	n.lines = n.lines[max(0, len(n.lines)-keptLogLines):]
	if time.Since(n.second) > time.Second {
		n.second, n.logged = time.Now(), 0
	}
	if n.logged++; n.logged <= logsEverySecond {
		c.Logger().Info(printed)
	}
}

func (n *notes) crash(c *cordis.Context, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lastCrash = err
	c.Logger().Error(err.Error())
}

func (n *notes) forgetCrash() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lastCrash = nil
}

func (n *notes) read() (lines []string, lastCrash error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.lines), n.lastCrash
}
