// Package guard undoes what a confined command did to make git or a shell run code later.
//
// It records the files that decide this when a command starts, and reviews them when it
// ends. It cannot tell who changed a file, so it keeps whatever it takes away.
package guard

import (
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// reviewInterval bounds how long a change by a command that is still running stays in place.
const reviewInterval = time.Second

// Options say where the user's files are.
type Options struct {
	UserHome   string
	GitConfigs []string // GitConfigs are the user's global ones.
	// Startup lists the files and directories that the user's programs run or obey.
	Startup func(sandbox.Policy) []string
	// Strays reports whether a confined process is still running.
	Strays func() bool
	// StartWatchdog starts a command whose input ends if dsh dies, and returns a channel that is closed
	// when the command has ended. It fails with [errors.ErrUnsupported] if nothing here can do so.
	StartWatchdog func(*exec.Cmd) (<-chan struct{}, error)

	KeepDir  string // KeepDir is where what was undone is kept.
	StampDir string // StampDir is where the installs that share no files are noted.
	Logger   *slog.Logger
}

// Guard implements [sandbox.Guard].
type Guard struct {
	options Options

	mu       sync.Mutex
	areas    map[string]*area
	approved int         // approved counts the unconfined calls that are running.
	timer    *time.Timer // timer is nil unless a review is due.
	watchdog watchdog
}

// area is what the commands with the same writable paths share. They share one record too,
// or a later command would take an earlier one's change for the user's.
type area struct {
	policy  sandbox.Policy
	finder  finder
	record  *record // record is nil while nothing runs here.
	watches []*watch
	unsaid  []string // unsaid lists what was undone while no command was there to be told.
	seals   []seal
	sealed  bool
}

// New returns a guard. It does nothing until a command runs.
func New(options Options) *Guard {
	return &Guard{options: options, areas: map[string]*area{}}
}

func (g *Guard) area(policy sandbox.Policy) *area {
	key := strings.Join(policy.Projects, "\x00")
	if g.areas[key] == nil {
		g.areas[key] = &area{}
	}
	if a := g.areas[key]; a.record == nil {
		a.policy = policy
	}
	return g.areas[key]
}

// searchRoots leaves out the git directories among the projects.
func (a *area) searchRoots(gitDirs []string) []string {
	isGitDir := func(dir string) bool { return slices.Contains(gitDirs, dir) }
	return slices.DeleteFunc(slices.Clone(a.policy.Projects), isGitDir)
}

// Forbids implements [sandbox.Guard].
func (g *Guard) Forbids(policy sandbox.Policy, path string) bool {
	if sandbox.Within(path, policy.Projects...) && shapesRepository(path) {
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.newSurvey(g.area(policy), nil)
	s.runAbove(filepath.Dir(path))
	return sandbox.Within(path, s.places...)
}

// Watch implements [sandbox.Guard].
func (g *Guard) Watch(policy sandbox.Policy) sandbox.Watch {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.checkpoint()
	w := &watch{guard: g}
	if policy.Confined() {
		w.area = g.area(policy)
	}
	for _, a := range g.areas {
		if a.record != nil && a != w.area && g.approved == 0 {
			g.review(a, false) // Areas can overlap.
		}
	}
	a := w.area
	if a == nil {
		g.approved++
		return w
	}
	if a.record == nil {
		g.record(a)
		a.seals, a.sealed = a.record.seals, false
	} else { // The user may have made an install while a job ran.
		a.finder.search(a.searchRoots(a.record.gitDirs), a.policy.CanWrite, func(string, listing) {})
	}
	w.shared = g.unshare(a)
	w.undone, a.unsaid = a.unsaid, nil
	w.seals = a.seals
	a.watches = append(a.watches, w)
	g.schedule()
	return w
}

// record takes the files as they are for the user's own.
func (g *Guard) record(a *area) {
	s := g.newSurvey(a, nil)
	s.run(true)
	a.record = s.record
}

// review undoes what has changed. Only a thorough one looks for new repositories, which a
// running test may be using.
func (g *Guard) review(a *area, thorough bool) {
	s := g.newSurvey(a, a.record)
	s.run(thorough)
	s.restoreMissing()
	if thorough {
		a.record = s.record
	}
	for _, w := range a.watches {
		w.undone = append(w.undone, s.undone...)
	}
	if len(a.watches) == 0 {
		a.unsaid = append(a.unsaid, s.undone...)
		for _, note := range s.undone {
			g.options.Logger.Warn("while a confined process ran in the background, the sandbox " + note)
		}
	}
}

func (g *Guard) schedule() {
	if g.timer == nil {
		g.timer = time.AfterFunc(reviewInterval, g.tick)
	}
}

func (g *Guard) tick() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer = nil
	for _, a := range g.areas {
		switch {
		case a.record == nil:
			continue
		case g.approved > 0:
		case len(a.watches) > 0:
			g.review(a, false)
		default:
			strays := g.options.Strays()
			if g.review(a, !strays); !strays {
				a.record = nil
				g.checkpoint()
			}
		}
		g.schedule()
	}
}

// Settle is the last review, for when the processes that commands left behind have been killed.
func (g *Guard) Settle() {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.checkpoint()
	for _, a := range g.areas {
		if a.record != nil {
			g.review(a, true)
			if len(a.watches) == 0 {
				a.record = nil
			}
		}
	}
}

type watch struct {
	guard  *Guard
	area   *area // area is nil for an unconfined call.
	seals  []seal
	shared []string
	undone []string
}

func (w *watch) Seals() (paths []string) {
	for _, seal := range w.seals {
		paths = append(paths, seal.path)
	}
	return paths
}

func (w *watch) Shared() []string { return w.shared }

func (w *watch) Sealed() {
	w.guard.mu.Lock()
	defer w.guard.mu.Unlock()
	if !w.area.sealed {
		w.area.sealed = true
		w.guard.checkpoint()
	}
}

func (w *watch) End() []string {
	g, a := w.guard, w.area
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.checkpoint()
	if a == nil {
		g.approved--
		for _, a := range g.areas {
			if a.record != nil {
				g.record(a)
			}
		}
		return nil
	}
	// Asked before the review, since a process that ends during it may write first.
	isLast := len(a.watches) == 1 && !g.options.Strays()
	g.review(a, true)
	a.watches = slices.DeleteFunc(a.watches, func(other *watch) bool { return other == w })
	if isLast {
		a.record = nil
	}
	return w.undone
}
