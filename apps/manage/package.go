package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/apps/manage/source"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/loader"
)

// Package is what is installed and removed as a whole: one plugin, or a bundle's plugins and patch.
// Before [Manager.Install], the user decides on Trusted and on what each plugin is Granted.
type Package struct {
	Locked      // Its Modules are those of an earlier record, if any.
	Description string
	Plugins     []*Candidate

	spec     source.Spec
	foreign  *compose.Foreign // a bundle's patch, as it was published
	patch    []byte           // or as it was once installed
	isKept   bool             // It is an earlier version, which its source no longer holds.
	replaces bool             // The user has agreed that it takes over what its names have.
}

// Request says what to fetch.
type Request struct {
	Source  string
	Name    string // to install it under, in the place of its own
	Replace bool   // It may take over a name from a plugin of another origin.
	// Earlier is the record of an earlier version, whose names it keeps. With Pinned, it is that very version.
	Earlier  Locked
	Pinned   bool
	Progress io.Writer // for a compiler's messages
}

// Uploaded returns the package of a module that has no source but a file's name.
func Uploaded(fileName string, c *Candidate) *Package {
	p := &Package{Plugins: []*Candidate{c}, spec: source.Spec{Kind: source.Local, Address: fileName}}
	p.Name, p.Version = c.Name, c.Manifest.Version
	return p
}

// Fetch gets a package, builds it, and has its plugins describe themselves. That leaves no trace in the home.
func (m Manager) Fetch(ctx context.Context, r Request) (*Package, error) {
	spec, err := source.Parse(r.Source, m.Info.Cwd)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "dsh-fetch-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	var pin *source.Pin
	if r.Pinned {
		pin = &r.Earlier.Pin
	}
	fetcher := &source.Fetcher{Env: m.ownEnv(), Scratch: scratch}
	got, err := fetcher.Fetch(ctx, spec, pin)
	if err != nil {
		return nil, err
	}
	if r.Earlier.Name == "" && r.Name == "" && spec.Kind != source.Local {
		r.Earlier = m.lockedFrom(spec)
	}
	p := &Package{spec: spec, replaces: r.Replace || r.Name != ""}
	p.Pin = got.Pin
	err = m.open(ctx, p, got, r)
	if err == nil && r.Pinned && got.Own {
		err = p.checkUnchanged(r.Earlier)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec, withoutPath{err, got.Path, got.Own})
	}
	return p, nil
}

// withoutPath words an error without the scratch directory, which is gone by the time that it is read.
type withoutPath struct {
	error
	path string
	keep bool
}

func (e withoutPath) Unwrap() error { return e.error }

func (e withoutPath) Error() string {
	if e.keep {
		return e.error.Error()
	}
	return strings.NewReplacer(e.path+"/", "", e.path, "it").Replace(e.error.Error())
}

// ownEnv is the environment without a project's .env, which must not say where code comes from.
func (m Manager) ownEnv() map[string]string {
	env := m.Info.Env.All()
	for name := range m.Info.Env.All(launch.FromProjectEnv) {
		env[name] = m.Info.Env.GetOwn(name)
	}
	return env
}

// lockedFrom returns the record of another version from the same place, or the zero value.
func (m Manager) lockedFrom(spec source.Spec) Locked {
	records, _ := m.Lock() // Check reports any error.
	for _, record := range records {
		earlier, err := source.Parse(record.Source, "/")
		if err == nil && record.Profile == m.profile() && earlier.Origin() == spec.Origin() && spec.Kind != source.URL {
			return record
		}
	}
	return Locked{}
}

func (m Manager) open(ctx context.Context, p *Package, got *source.Fetched, r Request) error {
	fileName := p.spec.FileName()
	described, err := source.ReadPackage(got.Path)
	if err != nil { // Fetch has reported one that is malformed.
		described = new(source.Package)
	}
	if err := m.Options.Host.CheckRelease(described.Dsh.MinDsh); err != nil {
		return err
	}
	isUsersFile := got.Own || p.spec.Kind == source.Local && described.Name == ""
	if described.Name != "" && (!got.Own || !loader.IsName(fileName) || !m.Options.InUse(fileName)) {
		fileName = nameFor(path.Base(described.Name))
	}
	p.Name, p.Package, p.Version = cmp.Or(r.Name, r.Earlier.Name), described.Name, described.Version
	if len(described.Dsh.Bundle.Patch) > 0 {
		err = m.openBundle(p, got, described, fileName, r)
	} else {
		err = m.openPlugin(ctx, p, got, fileName, isUsersFile, r.Progress)
	}
	if err != nil {
		return err
	}
	p.Description = described.Description
	if len(p.Plugins) == 1 {
		manifest := p.Plugins[0].Manifest
		p.Name = cmp.Or(p.Name, p.Plugins[0].Name)
		p.Version, p.Description = cmp.Or(p.Version, manifest.Version), cmp.Or(manifest.Description, p.Description)
	}
	p.Name = cmp.Or(p.Name, fileName)
	return CheckName(m.Options, p.Name)
}

func (m Manager) openPlugin(
	ctx context.Context, p *Package, got *source.Fetched, fileName string, isUsersFile bool, progress io.Writer,
) error {
	data, err := m.build(ctx, got, progress)
	if err != nil {
		return err
	}
	c, err := m.examineAs(p.Name, fileName, isUsersFile, data)
	p.Plugins = []*Candidate{c}
	return err
}

// examineAs lets the module name itself if name is empty.
func (m Manager) examineAs(name, fileName string, isUsersFile bool, data []byte) (*Candidate, error) {
	if name == "" {
		return m.identify(fileName, isUsersFile, data)
	}
	if err := CheckName(m.Options, name); err != nil {
		return nil, err
	}
	return m.Examine(name, data)
}

// nameFor makes a plugin's name of a package's or a path.
func nameFor(name string) string {
	name = strings.Trim(regexp.MustCompile(`[^\w-]+`).ReplaceAllString(name, "-"), "-_")
	if !loader.IsName(name) {
		name = "dsh-" + name
	}
	return name[:min(len(name), 64)]
}

// checkUnchanged is for the user's own files, which have no archive to hold to a hash.
func (p *Package) checkUnchanged(earlier Locked) error {
	if slices.ContainsFunc(p.Plugins, func(c *Candidate) bool { return c.Hash != earlier.Module(c.Name).Hash }) {
		return errors.New("it has changed since it was locked: dsh plugin update takes it as it is now")
	}
	return nil
}

// Unchanged reports whether installing p would only put the same in the place of a record.
func (m Manager) Unchanged(p *Package, record Locked) bool {
	patch, _ := p.patchText(record.Trusted)                // Install reports any error.
	installed, _ := readIfThere(m.bundleFile(record.Name)) // Likewise.
	return len(p.Plugins) == len(record.Modules) && p.checkUnchanged(record) == nil && m.InPlace(record) &&
		p.Resolved == record.Resolved && p.Integrity == record.Integrity && string(patch) == string(installed) &&
		slices.Equal(p.Dependencies, record.Dependencies) && slices.Equal(p.Excess, record.Excess)
}
