// Package skillslocal finds skills in the project's and the user's directories.
package skillslocal

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	maxFileBytes = 1 << 20
	// Each step notices a change to the entries of a root, and any write by a tool.
	// It looks at every skill's own file only if that was last done this long ago.
	recheckAfter = 100 * time.Millisecond
)

// listing is what a root held when it was last looked at.
type listing struct {
	version fs.Version
	checked time.Time
	writes  int64
	files   map[string]parsed // by path
	skills  []*skills.Skill
}

// parsed is one version of a file. It has no skill if it is malformed.
type parsed struct {
	version fs.Version
	skill   *skills.Skill
}

type finder struct {
	config
	c        *cordis.Context
	files    fs.FS
	policies sandbox.Policies
	cwd      string
	shared   []root
	writes   atomic.Int64
	listings sync.Map // root to *listing
}

// Plugin adds the provider to [skills.Key].
func Plugin() plugin.Definition {
	return plugin.Define("skill-filesystem", config{ProviderName: "filesystem", IncludeDefaultRoots: true}, func(c *cordis.Context, config config) error {
		info := launch.Key.Use(c)
		f := &finder{config: config, c: c, files: fs.Key.Use(c), policies: sandbox.PolicyKey.Use(c), cwd: info.Cwd, shared: config.sharedRoots(info)}
		return errors.Join(skills.Key.Use(c).Provide(c, f.ProviderName, f.list), fs.Observed.On(c, func(o fs.Observation) error {
			if o.Wrote {
				f.writes.Add(1)
			}
			return nil
		}))
	}, skills.Key, launch.Key, fs.Key, sandbox.PolicyKey)
}

func (f *finder) list(a *agent.Agent) (found []*skills.Skill, err error) {
	cwd := f.cwd
	if a != nil {
		cwd = cmp.Or(a.Cwd(), cwd)
	}
	var own []root
	if f.IncludeDefaultRoots {
		project := fs.ProjectRoot(f.files, cwd, ".git")
		own = []root{
			{filepath.Join(project, ".dsh/skills"), "project-dsh", 100},
			{filepath.Join(project, ".agents/skills"), "project-agents", 200},
			{filepath.Join(project, ".claude/skills"), "project-claude", 210},
		}
	}
	for _, r := range append(own, f.shared...) {
		inRoot, incomplete := f.look(a, r)
		found, err = append(found, inRoot...), errors.Join(err, incomplete)
	}
	return found, err
}

func (f *finder) look(a *agent.Agent, r root) ([]*skills.Skill, error) {
	info, _ := f.files.Stat(r.dir) // a root that cannot be reached is an empty one
	last := new(listing)
	if cached, ok := f.listings.Load(r); ok {
		last = cached.(*listing)
	}
	writes := f.writes.Load()
	recent := writes == last.writes && time.Since(last.checked) < recheckAfter
	if info.Version == last.version && (!info.IsDir || recent) {
		return last.skills, nil
	}
	now := &listing{version: info.Version, checked: time.Now(), writes: writes, files: map[string]parsed{}}
	if info.IsDir {
		if err := f.scan(a, r, last, now); errors.Is(err, fs.IOError) {
			f.c.Logger().Warn("cannot tell which skills there are", "error", err)
			return last.skills, err
		} else if err != nil && now.version != last.version {
			f.c.Logger().Warn("a directory of skills is left out", "error", err)
		}
	}
	f.listings.Store(r, now)
	if !slices.Equal(now.skills, last.skills) {
		skills.Changed.Notify(f.c, struct{}{})
	}
	return now.skills, nil
}

// scan fills now, reading only the files that have changed since last.
func (f *finder) scan(a *agent.Agent, r root, last, now *listing) error {
	target, err := f.files.Resolve("", r.dir)
	if err != nil {
		return err
	}
	names, err := f.files.List(f.policies.Resolve(a), target)
	if err != nil {
		return err
	}
	for _, name := range names {
		path, info, ok := f.skillFile(r.dir, name)
		if !ok {
			continue
		}
		file := last.files[path]
		if file.version != info.Version {
			file = parsed{version: info.Version}
			if file.skill, err = f.read(a, r, path, name); errors.Is(err, fs.IOError) {
				return err
			} else if err != nil {
				f.c.Logger().Warn("a skill is left out", "error", err)
			} else {
				file.skill.Content = "" // Reload gives it
			}
		}
		now.files[path] = file
		if file.skill != nil {
			now.skills = append(now.skills, file.skill)
		}
	}
	return nil
}

// skillFile finds the file of an entry in a root, if the entry is a skill.
func (f *finder) skillFile(dir, name string) (path string, _ fs.Info, ok bool) {
	notSkills := []string{".system", "readme.md", "license.md", "changelog.md", "contributing.md"}
	if slices.Contains(notSkills, strings.ToLower(name)) {
		return "", fs.Info{}, false
	}
	paths := []string{filepath.Join(dir, name, "SKILL.md"), filepath.Join(dir, name, "skill.md")}
	if strings.HasSuffix(name, ".md") {
		paths = slices.Insert(paths, 0, filepath.Join(dir, name))
	}
	for _, path := range paths {
		if info, err := f.files.Stat(path); err == nil && !info.IsDir {
			return path, info, true
		}
	}
	return "", fs.Info{}, false
}

func (f *finder) read(a *agent.Agent, r root, path, entry string) (*skills.Skill, error) {
	content, err := fs.ReadUnasked(f.files, f.policies.Resolve(a), path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	skill, err := parse(content, strings.TrimSuffix(entry, ".md"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	skill.Provider, skill.Source, skill.Rank, skill.Base = f.ProviderName, r.source, r.rank, filepath.Dir(path)
	skill.Reload = func(a *agent.Agent) (*skills.Skill, error) { return f.read(a, r, path, entry) }
	return skill, nil
}
