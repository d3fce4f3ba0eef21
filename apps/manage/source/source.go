// Package source fetches a plugin's files from a path, a URL, git, an npm registry or an OCI
// registry. It checks what it downloads, runs none of it, and writes only to a scratch directory.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/dsh-go/dsh/runtime/wasm"
)

// Pin is all that it takes to fetch the same bytes again.
type Pin struct {
	Source       string       `json:"source,omitzero"`
	Resolved     string       `json:"resolved,omitzero"`  // an npm version, a commit, or a manifest's digest
	Integrity    string       `json:"integrity,omitzero"` // of the file or archive
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// Fetched is a plugin's file or directory, ready to be built.
type Fetched struct {
	Pin
	Path string
	// Own is true of the user's own files, whose build may run what they name.
	Own bool
}

// Fetcher fetches one plugin.
type Fetcher struct {
	Env     map[string]string // decides registries, credentials and proxies
	Scratch string            // an empty directory, which the caller removes

	unpackedBytes, unpackedFiles atomic.Int64
	npm                          *registries
}

// Fetch gets what a spec names now or, with a pin, exactly what it named then.
func (f *Fetcher) Fetch(ctx context.Context, spec Spec, pin *Pin) (*Fetched, error) {
	got := &Fetched{}
	if pin != nil {
		got.Pin = *pin
	}
	got.Source = spec.String()
	fetch := map[Kind]func(context.Context, Spec, *Fetched) error{
		Local: f.fetchLocal, URL: f.fetchURL, Git: f.fetchGit, NPM: f.fetchNPM, OCI: f.fetchOCI,
	}[spec.Kind]
	err := fetch(ctx, spec, got)
	if err == nil && isFile(filepath.Join(got.Path, packageFile)) {
		err = f.addDependencies(ctx, got, pin != nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec, cmp.Or(context.Cause(ctx), err))
	}
	return got, nil
}

func (f *Fetcher) fetchLocal(_ context.Context, spec Spec, got *Fetched) error {
	info, err := os.Stat(spec.Address)
	switch {
	case err != nil:
		return errors.Unwrap(err)
	case info.IsDir() || wasm.IsPluginFile(spec.Address) || !info.Mode().IsRegular():
		got.Path, got.Own = spec.Address, true
		return nil
	}
	file, err := os.Open(spec.Address)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := readAtMost(file, maxDownloadBytes)
	if err != nil {
		return err
	}
	return f.accept(data, filepath.Base(spec.Address), got)
}

func (f *Fetcher) fetchURL(ctx context.Context, spec Spec, got *Fetched) error {
	address, _ := url.Parse(spec.Address) // Parse has checked it.
	if address.Scheme == "http" && !isLoopback(address.Hostname()) && spec.Ref == "" && got.Integrity == "" {
		return errors.New("anyone on the way can change what http delivers: use https, or add #sha256=HASH")
	}
	data, err := get(ctx, newClient(f.transport()), spec.Address, nil)
	if err != nil {
		return err
	}
	if spec.Ref != "" {
		if err := checkDigest(data, strings.Replace(spec.Ref, "=", ":", 1)); err != nil {
			return err
		}
	}
	return f.accept(data, path.Base(address.Path), got)
}

// accept holds a download to the pin, if there is one, and unpacks or saves it.
func (f *Fetcher) accept(data []byte, fileName string, got *Fetched) (err error) {
	if got.Integrity != "" {
		if err := checkIntegrity(data, got.Integrity); err != nil {
			return fmt.Errorf("it has changed since it was locked: %w", err)
		}
	}
	got.Integrity = integrityOf(data)
	if isArchive(data) {
		got.Path, err = f.unpackBytes(data)
		return err
	}
	if !wasm.IsPluginFile(fileName) {
		fileName = "plugin.wasm" // Opening it tells whether it is one.
	}
	dir, err := os.MkdirTemp(f.Scratch, "")
	if err != nil {
		return err
	}
	got.Path = filepath.Join(dir, filepath.Base(fileName))
	return os.WriteFile(got.Path, data, 0o600)
}
