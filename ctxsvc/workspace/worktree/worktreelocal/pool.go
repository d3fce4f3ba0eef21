package worktreelocal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/lockwait"
)

// keepIdle is how long a pool waits for another child before it removes its worktrees.
const keepIdle = 10 * time.Minute

// keepAbandoned is how long the pool of a killed process waits for the next use of its repository.
const keepAbandoned = 30 * 24 * time.Hour

// pool holds the worktrees of one repository. Several processes may share it.
type pool struct {
	store *store
	id    string // This sets the files of one process apart.
	home  string
	dir   string // Sandboxed git writes here.
	state string // This is in dsh's home, which no confined program can write: locks, leases and merges.

	preparing sync.Mutex
	prepared  bool
	deleting  sync.Mutex

	turn    chan struct{} // This is the lock within the process.
	waiter  lockwait.Waiter
	mirrors map[string]*mirror

	mu     sync.Mutex
	slots  map[int]*slot // This process holds their leases.
	timer  *time.Timer
	closed bool
}

func (s *store) poolOf(r *repo) (*pool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pools[r.common]; p != nil {
		return p, nil
	}
	base, err := s.placeForPools(r.user)
	if err != nil {
		return nil, err
	}
	home := resolved(s.info.Home)
	name := tag(home + "\x00" + r.common)[:16]
	p := &pool{
		store: s, id: rand.Text(), home: home,
		dir: filepath.Join(base, name), state: filepath.Join(home, "worktrees", name),
		turn: make(chan struct{}, 1), mirrors: map[string]*mirror{}, slots: map[int]*slot{},
	}
	p.waiter = lockwait.Waiter{
		What: "the worktrees of " + r.top, Files: []string{p.state + "/lock"}, Limit: time.Hour, Logger: s.c.Logger(),
	}
	s.pools[r.common] = p
	return p, nil
}

// placeForPools returns a directory that no command can write. Where one can, it can put a link
// that would open any directory to the next child.
func (s *store) placeForPools(policy sandbox.Policy) (string, error) {
	policy.Mode = sandbox.WorkspaceWrite
	cache := cmp.Or(s.info.Env.Get("XDG_CACHE_HOME"), filepath.Join(s.info.Env.Get("HOME"), ".cache"))
	for _, place := range []string{cache + "/dsh/worktrees", "/var/tmp/dsh-worktrees-" + strconv.Itoa(os.Getuid())} {
		dir, links := sandbox.Follow(place, readlink)
		isExposed := slices.ContainsFunc(append(links, dir), policy.CanWrite)
		if !filepath.IsAbs(place) || isExposed || sandbox.Within(dir, policy.Guarded()...) {
			continue
		}
		var stat unix.Stat_t
		if os.MkdirAll(dir, 0o700) == nil && unix.Lstat(dir, &stat) == nil && int(stat.Uid) == os.Getuid() {
			if len(links) == 0 || !sandbox.Within(links[len(links)-1], "/var/tmp") { // Anyone can make a link there.
				return dir, nil
			}
		}
	}
	const advice = "there is no place for worktrees: set XDG_CACHE_HOME to a directory that agents cannot write"
	return "", worktree.Unavailable.Errorf(advice)
}

// prepare checks git, and takes over what killed processes have left.
func (p *pool) prepare(ctx context.Context, r *repo) error {
	p.preparing.Lock()
	defer p.preparing.Unlock()
	if p.prepared {
		return nil
	}
	if err := r.checkVersion(ctx); err != nil {
		return err
	}
	lock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.release()
	leases, _ := os.ReadDir(p.state + "/leases")
	for _, lease := range leases {
		if number, err := strconv.Atoi(lease.Name()); err == nil {
			if slot, _ := p.claim(ctx, r, number); slot != nil {
				p.settle(slot, reusable)
			}
		}
	}
	p.removeAbandoned()
	p.prepared = true
	return nil
}

// removeAbandoned removes the pools of other repositories that nobody has come back to, as when one
// has been deleted. Each use of a pool renames an index in it, which changes its time.
func (p *pool) removeAbandoned() {
	base := filepath.Dir(p.dir)
	pools, _ := os.ReadDir(base)
	for _, other := range pools {
		dir := filepath.Join(base, other.Name())
		info, err := other.Info()
		if err == nil && dir != p.dir && time.Since(info.ModTime()) > keepAbandoned && !p.hasWork(other.Name()) {
			_ = removeAll(dir) // The next process tries again.
		}
	}
}

// hasWork reports whether another pool holds a child's unfinished work.
func (p *pool) hasWork(name string) bool {
	leases, _ := os.ReadDir(filepath.Join(filepath.Dir(p.state), name, "leases"))
	return slices.ContainsFunc(leases, func(lease os.DirEntry) bool {
		info, err := lease.Info()
		return err != nil || info.Size() > 0
	})
}

// poolLock is the right to look at or change a parent's files, and to add or remove worktrees.
type poolLock struct {
	pool *pool
	file *os.File
}

func (l poolLock) release() {
	l.file.Close()
	<-l.pool.turn
}

// lock also takes back a merge that was cut short.
func (p *pool) lock(ctx context.Context) (poolLock, error) {
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return poolLock{}, context.Cause(ctx)
	}
	lock := poolLock{pool: p}
	err := errors.Join(os.MkdirAll(p.state+"/leases", 0o700), os.MkdirAll(p.state+"/merged", 0o700))
	if err == nil {
		lock.file, err = os.OpenFile(p.state+"/lock", os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		err = p.waiter.Wait(ctx, func() bool { return !tryLock(lock.file) })
	}
	if err == nil {
		err = errors.Join(os.MkdirAll(p.dir, 0o700), lock.recover())
	}
	if err != nil {
		lock.release()
		return poolLock{}, err
	}
	return lock, nil
}

func tryLock(file *os.File) bool { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }

// take returns an idle slot, or else a new one.
func (p *pool) take(ctx context.Context, r *repo) (*slot, error) {
	lock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.release()
	if slot := p.takeIdle(); slot != nil {
		return slot, nil
	}
	for number := 0; ; number++ {
		if slot, err := p.claim(ctx, r, number); slot != nil || err != nil {
			return slot, err
		}
	}
}

func (p *pool) takeIdle() *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, slot := range p.slots {
		if slot.state == reusable {
			slot.state = inUse
			return slot
		}
	}
	return nil
}

// claim returns an empty slot, or nil if that number is taken. The caller holds the pool's lock.
func (p *pool) claim(ctx context.Context, r *repo, number int) (*slot, error) {
	lease, err := os.OpenFile(fmt.Sprint(p.state, "/leases/", number), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if !tryLock(lease) {
		return nil, lease.Close()
	}
	root := filepath.Join(p.dir, strconv.Itoa(number))
	s := &slot{pool: p, repo: r, lease: lease, root: root, index: root + ".index"}
	p.mu.Lock()
	p.slots[number] = s
	p.mu.Unlock()
	if err := s.salvage(ctx); err != nil {
		p.store.c.Logger().Warn("a subagent's work cannot be committed, and stays in "+root+" until you delete that", "error", err)
		p.settle(s, stranded)
		return nil, ctx.Err()
	}
	return s, nil
}

// giveBack ends the use of a slot.
func (p *pool) giveBack(s *slot, state slotState) {
	if state != stranded && s.lease.Truncate(0) != nil || state == spoiled && s.wipe() != nil {
		state = retired
	}
	if state == spoiled {
		state = reusable
	}
	if closed := p.settle(s, state); closed {
		p.shrink()
	}
}

func (p *pool) settle(s *slot, state slotState) (closed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.state = state
	if p.timer != nil {
		p.timer.Stop()
	}
	if !p.closed {
		p.timer = time.AfterFunc(keepIdle, p.shrink)
	}
	return p.closed
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	if p.timer != nil {
		p.timer.Stop()
	}
	p.mu.Unlock()
	p.shrink()
}

// shrink removes the worktrees that are not in use, and the pool with the last of them.
func (p *pool) shrink() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	lock, err := p.lock(ctx)
	if err != nil {
		return // The next process to use the pool removes them.
	}
	defer lock.release()
	p.mu.Lock()
	defer p.mu.Unlock()
	var removing sync.WaitGroup
	for number, s := range p.slots {
		if s.state == inUse {
			continue
		}
		delete(p.slots, number)
		removing.Go(func() {
			defer s.lease.Close()
			if s.state != stranded && s.wipe() == nil {
				os.Remove(s.lease.Name())
			}
		})
	}
	removing.Wait()
	if leases, err := os.ReadDir(p.state + "/leases"); err == nil && len(leases) == 0 {
		_ = removeAll(p.dir) // What is left does no harm.
	}
}
