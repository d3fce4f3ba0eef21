package manage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/apps/manage/source"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/internal/guestbuild"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Build returns the module that the user's own file holds, or that their project makes.
// A compiler writes its messages to progress.
func (m Manager) Build(ctx context.Context, path string, progress io.Writer) ([]byte, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return m.build(ctx, &source.Fetched{Path: path, Own: true}, progress)
}

func (m Manager) build(ctx context.Context, got *source.Fetched, progress io.Writer) ([]byte, error) {
	info, err := os.Stat(got.Path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return m.load(got, got.Path)
	}
	entries, err := os.ReadDir(got.Path)
	if err != nil {
		return nil, err
	}
	named := func(test func(name string) bool) (files []string) {
		for _, entry := range entries {
			if test(entry.Name()) {
				files = append(files, filepath.Join(got.Path, entry.Name()))
			}
		}
		return files
	}
	isRust := exists(filepath.Join(got.Path, "Cargo.toml"))
	isGo := len(named(func(name string) bool { return filepath.Ext(name) == ".go" })) > 0
	modules := named(func(name string) bool { return filepath.Ext(name) == ".wasm" })
	files := named(wasm.IsPluginFile)
	entry, noEntry := jsplugin.Entry(got.Path)
	switch {
	case got.Own && (isRust || isGo):
		return m.compile(ctx, got, progress)
	case noEntry == nil:
		return m.load(got, entry)
	case len(modules) == 1:
		return m.load(got, modules[0])
	case isRust:
		return nil, errors.New("it has no built .wasm file, and cargo would run its build scripts with your rights: " +
			"if you trust it, clone it and add the directory")
	case isGo: // Go runs nothing of a project's to build it.
		return m.compile(ctx, got, progress)
	case len(files) == 1:
		return m.load(got, files[0])
	case jsplugin.IsProject(got.Path):
		return nil, noEntry
	}
	return nil, errors.New("it holds neither Go files nor a Cargo.toml, a package.json or one plugin's file: " +
		"dsh plugin new makes a project")
}

func (m Manager) compile(ctx context.Context, got *source.Fetched, progress io.Writer) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "dsh-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	file, err := guestbuild.Project(ctx, got.Path, scratch, progress)
	if err != nil {
		return nil, err
	}
	return m.load(got, file)
}

// load reads a module, or joins a script with what it imports. Only a lone script of the
// user's own may import from outside what was fetched.
func (m Manager) load(got *source.Fetched, file string) ([]byte, error) {
	if !slices.Contains(wasm.Extensions()[1:], filepath.Ext(file)) {
		// Opening it first refuses a pipe, or a file that is too large, before it is read.
		if _, err := m.Options.Host.Open(file); err != nil {
			return nil, err
		}
		return os.ReadFile(file)
	}
	root := got.Path
	switch {
	case file == root && got.Own:
		return jsplugin.Bundle(file)
	case file == root:
		root = filepath.Dir(file)
	}
	if data, err := os.ReadFile(file); err != nil || jsplugin.IsBundle(data) {
		return data, err
	}
	entry, err := filepath.Rel(throughLinks(root), throughLinks(file))
	if err != nil || !filepath.IsLocal(entry) {
		return nil, fmt.Errorf("its entry %s is outside the package", file)
	}
	if main, _ := jsplugin.Entry(root); main == throughLinks(file) {
		entry = ""
	}
	return jsplugin.BundleIn(root, entry)
}
