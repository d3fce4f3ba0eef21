// Package skillslocal finds skills in the project's and the user's directories.
package skillslocal

import (
	"context"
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
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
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
	files   map[string]parsed // The keys are paths.
	skills  []*skills.Skill
}

// parsed is one version of a file. It has no skill if it is malformed.
type parsed struct {
	version fs.Version
	skill   *skills.Skill
}

// location is a root among the files of one world.
type location struct {
	files fs.FS
	root
}

type finder struct {
	config
	c        *cordis.Context
	writes   atomic.Int64
	listings sync.Map // It maps a location to its *listing.
}

// Plugin adds the provider to [skills.Key].
func Plugin() plugin.Definition {
	defaults := config{ProviderName: "filesystem", IncludeDefaultRoots: true}
	return plugin.Define("skill-filesystem", defaults, func(c *cordis.Context, config config) error {
		f := &finder{config: config.withEnv(launch.Key.Use(c).Env), c: c}
		return errors.Join(skills.Key.Use(c).Provide(c, f.ProviderName, f.list), fs.Observed.On(c, f.countWrite))
	}, skills.Key, launch.Key, fs.Key, sandbox.PolicyKey)
}

func (f *finder) countWrite(o fs.Observation) error {
	if o.Wrote {
		f.writes.Add(1)
	}
	return nil
}

func (f *finder) list(ctx context.Context, a *agent.Agent) (found []*skills.Skill, err error) {
	here := world.Of(f.c, a)
	if here.Files == nil || here.Policies == nil {
		return nil, nil // An agent without files has no skills in them.
	}
	for _, r := range append(f.projectRoots(ctx, here, a), f.sharedRoots(here)...) {
		inRoot, incomplete := f.look(ctx, here, a, r)
		found, err = append(found, inRoot...), errors.Join(err, incomplete)
	}
	return found, err
}

func (f *finder) look(ctx context.Context, here world.World, a *agent.Agent, r root) ([]*skills.Skill, error) {
	info, _ := here.Files.Stat(ctx, r.dir) // A root that cannot be reached is an empty one.
	last := new(listing)
	if cached, ok := f.listings.Load(location{here.Files, r}); ok {
		last = cached.(*listing)
	}
	writes := f.writes.Load()
	recent := writes == last.writes && time.Since(last.checked) < recheckAfter
	if info.Version == last.version && (!info.IsDir || recent) {
		return last.skills, nil
	}
	now := &listing{version: info.Version, checked: time.Now(), writes: writes, files: map[string]parsed{}}
	if info.IsDir {
		if err := f.scan(ctx, here, a, r, last, now); errors.Is(err, fs.IOError) {
			f.c.Logger().Warn("cannot tell which skills there are", "error", err)
			return last.skills, err
		} else if err != nil && now.version != last.version {
			f.c.Logger().Warn("a directory of skills is left out", "error", err)
		}
	}
	if err := ctx.Err(); err != nil {
		return last.skills, err
	}
	f.listings.Store(location{here.Files, r}, now)
	if !slices.Equal(now.skills, last.skills) {
		skills.Changed.Notify(f.c, struct{}{})
	}
	return now.skills, nil
}

// scan fills now, reading only the files that have changed since last.
func (f *finder) scan(ctx context.Context, here world.World, a *agent.Agent, r root, last, now *listing) error {
	entries, err := r.entries(ctx, here.Files, sandbox.Deferred(here.Policies).Resolve(a), "")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path, info, ok := skillFile(ctx, here.Files, r, entry)
		if !ok {
			continue
		}
		file := last.files[path]
		if file.version != info.Version {
			file = parsed{version: info.Version}
			if file.skill, err = f.read(ctx, a, r, path, entry); errors.Is(err, fs.IOError) {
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
func skillFile(ctx context.Context, files fs.FS, r root, name string) (path string, _ fs.Info, ok bool) {
	notSkills := []string{".system", "readme.md", "license.md", "changelog.md", "contributing.md"}
	if r.holdsCommands() {
		notSkills = []string{"readme.md"} // People do have a /changelog.
	}
	if slices.Contains(notSkills, strings.ToLower(filepath.Base(name))) {
		return "", fs.Info{}, false
	}
	paths := []string{filepath.Join(r.dir, name, "SKILL.md"), filepath.Join(r.dir, name, "skill.md")}
	if strings.HasSuffix(name, ".md") {
		paths = slices.Insert(paths, 0, filepath.Join(r.dir, name))
	}
	for _, path := range paths {
		if info, err := files.Stat(ctx, path); err == nil && !info.IsDir {
			return path, info, true
		}
	}
	return "", fs.Info{}, false
}

func (f *finder) read(ctx context.Context, a *agent.Agent, r root, path, entry string) (*skills.Skill, error) {
	here, err := world.Require(f.c, a, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return nil, err
	}
	content, err := fs.ReadUnasked(ctx, here.Files, here.Policies.Resolve(a), path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	skill, err := parse(content, strings.TrimSuffix(entry, ".md"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if r.holdsCommands() {
		skill.Name = skills.NameFrom(strings.TrimSuffix(entry, ".md"))
		skill.IsCommand, skill.NotForModels = true, true
	}
	skill.Provider, skill.Source, skill.Rank, skill.Base = f.ProviderName, r.source, r.rank, filepath.Dir(path)
	skill.Reload = func(ctx context.Context, a *agent.Agent) (*skills.Skill, error) {
		return f.read(ctx, a, r, path, entry)
	}
	return skill, nil
}
