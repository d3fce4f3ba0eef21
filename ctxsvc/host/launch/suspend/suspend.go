// Package suspend puts Ctrl-Z off while the process holds a lock that others need.
package suspend

/*
#include <signal.h>
#include <stddef.h>

static int is_ignored(void) {
	struct sigaction current;
	return sigaction(SIGTSTP, NULL, &current) == 0 && current.sa_handler == SIG_IGN;
}

// Go cannot give a signal its default action back. SIGSTOP would be no substitute:
// it also stops a process that no shell is there to continue.
static void stop(void) {
	struct sigaction standard = {.sa_handler = SIG_DFL}, handler;
	sigaction(SIGTSTP, &standard, &handler);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &handler, NULL);
}
*/
import "C"

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// Guard decides when the process stops. A nil one leaves that to the kernel.
type Guard struct {
	mu    sync.Mutex
	holds int
	due   bool
}

// Watch takes over SIGTSTP for the rest of the process's life.
func Watch() *Guard {
	if C.is_ignored() != 0 { // A shell ignores it in a command substitution.
		return nil
	}
	g := new(Guard)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	go func() {
		for received := range signals {
			g.change(func() { g.due = received == syscall.SIGTSTP })
		}
	}()
	return g
}

// Hold keeps the process running until release is called. Holds may overlap.
func (g *Guard) Hold() (release func()) {
	if g == nil {
		return func() {}
	}
	g.change(func() { g.holds++ })
	return func() { g.change(func() { g.holds-- }) }
}

// change stops the process with the mutex held, so that no hold can begin meanwhile.
func (g *Guard) change(apply func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	apply()
	if g.due && g.holds == 0 {
		g.due = false
		C.stop()
	}
}
