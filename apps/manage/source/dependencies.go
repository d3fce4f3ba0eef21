package source

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	modulesDir        = "node_modules"
	parallelDownloads = 8
	maxDependencies   = 2000
	maxNesting        = 30
)

// Dependency is one package in a plugin's node_modules.
type Dependency struct {
	Path      string `json:"path"`
	Name      string `json:"name"`
	Version   string `json:"version"`
	Integrity string `json:"integrity"`
}

// need is what a package in the tree asks for.
type need struct {
	from        string // the asking package's path in the tree
	alias, name string // it is imported as alias
	wanted      string
	isPeer      bool
}

// IsHarness reports whether a package is part of the harness, which dsh stands in for.
func IsHarness(name string) bool { return matches(`^@deepseek-ai/(dsh|cordis)(-|/|$)`, name) }

// addDependencies lays node_modules out as npm would, and runs no script.
func (f *Fetcher) addDependencies(ctx context.Context, got *Fetched, pinned bool) error {
	needs, err := needsOf(got.Path, ".")
	if err != nil {
		return err
	}
	isMissing := func(n need) bool { return !isDir(filepath.Join(got.Path, modulesDir, n.alias)) }
	if len(got.Dependencies) == 0 && !slices.ContainsFunc(needs, isMissing) {
		return nil
	}
	if err := f.connect(); err != nil {
		return err
	}
	if got.Own {
		if got.Path, err = f.copyProject(got.Path); err != nil {
			return err
		}
	}
	if pinned && len(got.Dependencies) > 0 {
		return f.place(ctx, got.Path, got.Dependencies)
	}
	for depth := 0; len(needs) > 0; depth++ {
		if depth > maxNesting || len(got.Dependencies)+len(needs) > 10*maxDependencies {
			return fmt.Errorf("its dependencies are more than %d deep, or have no end", maxNesting)
		}
		added, err := f.resolve(ctx, got.Path, needs)
		if err != nil {
			return err
		}
		if len(got.Dependencies)+len(added) > maxDependencies {
			return fmt.Errorf("it has more than the limit of %d dependencies", maxDependencies)
		}
		if err := f.place(ctx, got.Path, added); err != nil {
			return err
		}
		got.Dependencies, needs = append(got.Dependencies, added...), nil
		for _, dependency := range added {
			more, err := needsOf(got.Path, dependency.Path)
			if err != nil {
				return err
			}
			needs = append(needs, more...)
		}
	}
	return nil
}

// needsOf leaves optional dependencies out, since those are native code as a rule.
func needsOf(root, from string) (needs []need, _ error) {
	p, err := ReadPackage(filepath.Join(root, from))
	if err != nil {
		return nil, err
	}
	wanted := map[string]string{}
	for name, version := range p.Peers {
		if !p.PeerOptions[name].Optional {
			wanted[name] = version
		}
	}
	maps.Copy(wanted, p.Dependencies)
	for _, alias := range slices.Sorted(maps.Keys(wanted)) {
		_, isDirect := p.Dependencies[alias]
		n := need{from: from, alias: alias, name: alias, wanted: wanted[alias], isPeer: !isDirect}
		if other, ok := strings.CutPrefix(n.wanted, "npm:"); ok {
			spec, _ := parseNPM(other) // Its name is checked below.
			n.name, n.wanted = spec.Address, spec.Ref
		}
		if _, optional := p.Optional[alias]; optional || IsHarness(alias) || IsHarness(n.name) {
			continue
		}
		for _, name := range []string{n.alias, n.name} {
			if err := checkPackageName(name); err != nil {
				return nil, fmt.Errorf("a dependency of %s: %w", p.Name, err)
			}
		}
		// These stand for whatever version a monorepo has.
		if strings.HasPrefix(n.wanted, "workspace:") || strings.HasPrefix(n.wanted, "catalog:") {
			n.wanted = "*"
		}
		needs = append(needs, n)
	}
	return needs, nil
}

// resolve chooses a version and a place for each need that the tree does not meet yet.
func (f *Fetcher) resolve(ctx context.Context, root string, needs []need) (added []Dependency, _ error) {
	planned := map[string]Dependency{}
	var asking errgroup.Group
	asking.SetLimit(parallelDownloads)
	for _, n := range needs {
		if _, found := nearest(root, n, planned); !found {
			asking.Go(func() error {
				_, err := f.npm.list(ctx, n.name)
				return err
			})
		}
	}
	_ = asking.Wait() // Each error comes again below, where it can be judged.
	for _, n := range needs {
		present, found := nearest(root, n, planned)
		own := path.Join(n.from, modulesDir, n.alias)
		if found && (n.isPeer || present.Path == own || present.Name == n.name && parseRange(n.wanted).has(present.Version)) {
			continue
		}
		version, err := f.chooseFor(ctx, n)
		switch {
		case err != nil && n.isPeer: // The build names it, if it is imported after all.
			continue
		case err != nil:
			return nil, fmt.Errorf("the dependency %s: %w", n.name, err)
		case found && present.Name == n.name && present.Version == version:
			continue
		case !found:
			own = path.Join(modulesDir, n.alias)
		}
		planned[own] = Dependency{Path: own, Name: n.name, Version: version}
		added = append(added, planned[own])
	}
	return added, nil
}

func (f *Fetcher) chooseFor(ctx context.Context, n need) (string, error) {
	if strings.ContainsAny(n.wanted, ":/") {
		return "", fmt.Errorf("it is to come from %.200s, and dependencies come only from your registry",
			withoutPassword(n.wanted))
	}
	return f.npm.choose(ctx, n.name, n.wanted)
}

// nearest returns the package that an import would find, on disk or about to be.
func nearest(root string, n need, planned map[string]Dependency) (_ Dependency, found bool) {
	for dir := n.from; ; dir = path.Dir(dir) {
		place := path.Join(dir, modulesDir, n.alias)
		if dependency, ok := planned[place]; ok {
			return dependency, true
		}
		if p, err := ReadPackage(filepath.Join(root, place)); err == nil {
			return Dependency{Path: place, Name: p.Name, Version: p.Version}, true
		}
		if dir == "." {
			return Dependency{}, false
		}
	}
}

// place downloads packages into the tree, parents first. It checks each hash that is given, and fills in the others.
func (f *Fetcher) place(ctx context.Context, root string, dependencies []Dependency) error {
	unpacked := make([]Fetched, len(dependencies))
	downloads, ctx := errgroup.WithContext(ctx)
	downloads.SetLimit(parallelDownloads)
	for i, d := range dependencies {
		downloads.Go(func() error {
			unpacked[i].Integrity = d.Integrity
			if err := f.download(ctx, d, &unpacked[i]); err != nil {
				return fmt.Errorf("the dependency %s@%s: %w", d.Name, d.Version, err)
			}
			return nil
		})
	}
	if err := downloads.Wait(); err != nil {
		return err
	}
	for i, d := range dependencies {
		dependencies[i].Integrity = unpacked[i].Integrity
		dir := filepath.Join(root, d.Path)
		if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
			return err
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := os.Rename(unpacked[i].Path, dir); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fetcher) download(ctx context.Context, d Dependency, got *Fetched) error {
	if err := checkPackageName(d.Name); err != nil {
		return err
	}
	if !strings.HasPrefix(path.Clean(d.Path), modulesDir+"/") {
		return fmt.Errorf("its path %.200q is not in %s", d.Path, modulesDir)
	}
	data, err := f.npm.tarball(ctx, d.Name, d.Version)
	if err != nil {
		return err
	}
	return f.accept(data, "", got)
}

// copyProject lets dependencies be added without a change to the user's directory.
func (f *Fetcher) copyProject(dir string) (string, error) {
	target, project := filepath.Join(f.Scratch, "project", filepath.Base(dir)), os.DirFS(dir)
	return target, fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == modulesDir || entry.Name()[0] == '.'):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(target, name), 0o700)
		case entry.Name() == modulesDir || !isFile(filepath.Join(dir, name)):
			return nil
		}
		data, err := fs.ReadFile(project, name)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(target, name), data, 0o600)
	})
}
