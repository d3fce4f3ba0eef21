package guard

import (
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// checkpoint is all that another process needs to review an area.
type checkpoint struct {
	UserHome, KeepDir   string
	GitConfigs, Startup []string
	Policy              sandbox.Policy
	Seals               map[string]uint64 // The values are inodes.

	Taken         time.Time
	Files         map[string]savedFile
	Tops, GitDirs []string
	Complete      bool
}

type savedFile struct {
	Mode           fs.FileMode
	Content, Owner string
	Whole          bool
}

// checkpoint tells the watchdog what to review if dsh dies now. It needs the guard's lock.
func (g *Guard) checkpoint() {
	var all []checkpoint
	for _, a := range g.areas {
		// What changes during an approved call is taken for that call's work.
		if a.record != nil && g.approved == 0 {
			all = append(all, g.checkpointOf(a))
		}
	}
	err := g.watchdog.save(all, g.options)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		g.options.Logger.Warn("if dsh is killed, nothing will undo a change that makes git or a shell run code",
			"error", err)
	}
}

func (g *Guard) checkpointOf(a *area) checkpoint {
	c := checkpoint{
		UserHome: g.options.UserHome, KeepDir: g.options.KeepDir,
		GitConfigs: g.options.GitConfigs, Startup: a.record.startup,
		Policy: a.policy, Seals: map[string]uint64{},
		Taken: a.record.taken, Files: map[string]savedFile{},
		Tops: a.record.tops, GitDirs: a.record.gitDirs, Complete: a.record.complete,
	}
	c.Policy.Guard, c.Policy.Invalid = nil, nil
	for path, f := range a.record.files {
		c.Files[path] = savedFile{Mode: f.mode, Content: f.content, Owner: f.owner, Whole: f.whole}
	}
	if a.sealed {
		for _, seal := range a.seals {
			c.Seals[seal.path] = seal.inode
		}
	}
	return c
}

// review undoes what has changed since the checkpoint.
func (c checkpoint) review() {
	before := &record{
		taken: c.Taken, files: map[string]file{}, startup: c.Startup,
		tops: c.Tops, gitDirs: c.GitDirs, complete: c.Complete,
	}
	for path, f := range c.Files {
		before.files[path] = file{exists: true, mode: f.Mode, content: f.Content, owner: f.Owner, whole: f.Whole}
	}
	a := &area{policy: c.Policy, record: before, sealed: true}
	for path, inode := range c.Seals {
		a.seals = append(a.seals, seal{path, inode})
	}
	g := New(Options{
		UserHome:   c.UserHome,
		GitConfigs: c.GitConfigs,
		KeepDir:    c.KeepDir,
		Logger:     slog.New(slog.DiscardHandler),
	})
	g.review(a, true)
}
