package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const packageFile = "package.json"

// Package is what dsh reads of a package.json.
type Package struct {
	Dir         string `json:"-"`
	Name        string `json:"name"`
	Version     string `json:"version"`
	Description string `json:"description,omitzero"`

	Main  string   `json:"main,omitzero"`
	Files []string `json:"files,omitzero"`

	Workspaces json.RawMessage `json:"workspaces,omitzero"`

	Dependencies map[string]string `json:"dependencies,omitzero"`
	Optional     map[string]string `json:"optionalDependencies,omitzero"`
	Peers        map[string]string `json:"peerDependencies,omitzero"`
	PeerOptions  map[string]struct {
		Optional bool `json:"optional"`
	} `json:"peerDependenciesMeta,omitzero"`

	Dsh struct {
		MinDsh string `json:"minDsh,omitzero"`
		Bundle struct {
			Patch paths `json:"patch"`
		} `json:"bundle,omitzero"`
	} `json:"dsh,omitzero"`
}

// paths is written as one path or as a list.
type paths []string

// UnmarshalJSON implements [json.Unmarshaler].
func (p *paths) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		if one != "" {
			*p = paths{one}
		}
		return nil
	}
	if json.Unmarshal(data, (*[]string)(p)) != nil {
		return errors.New("dsh.bundle.patch must be a path or a list of paths")
	}
	return nil
}

// ReadPackage reads the package.json in a directory.
func ReadPackage(dir string) (*Package, error) {
	data, err := text.ReadFile(filepath.Join(dir, packageFile))
	if err != nil {
		return nil, err
	}
	p := &Package{Dir: dir}
	// Published files repeat keys and give odd types, which npm lets pass and jsonx would not.
	err = json.Unmarshal(data, p)
	if _, odd := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !odd {
		return nil, fmt.Errorf("%s: %w", packageFile, err)
	}
	return p, nil
}

// File returns the path of one of the package's files.
func (p *Package) File(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("the path %.200q leaves the package", name)
	}
	return filepath.Join(p.Dir, name), nil
}

// Entry returns the path or exported subpath that a row's name stands for, if that is in
// this package or among its dependencies. The main entry is ".".
func (p *Package) Entry(name string) (entry string, isOwn bool) {
	isIn := func(packageName string) bool { return name == packageName || strings.HasPrefix(name, packageName+"/") }
	switch {
	case isIn(p.Name):
		entry = "./" + strings.TrimPrefix(name, p.Name)
	case strings.HasPrefix(name, "./") || strings.HasSuffix(name, ".wasm"):
		entry = name
	case !IsHarness(name) && slices.ContainsFunc(slices.Collect(maps.Keys(p.Dependencies)), isIn):
		entry = modulesDir + "/" + name
	}
	return path.Clean(entry), filepath.IsLocal(entry)
}

func (p *Package) encode() []byte { return append(jsonx.Pretty(jsonx.Must(p)), '\n') }
