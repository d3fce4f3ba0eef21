package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/internal/links"
	"github.com/dsh-go/dsh/runtime/schema"
)

// PatchFile is the name of the user's layer, in the home and in a profile's directory.
const PatchFile = "cordis.patch.yml"

// Profile says where the layers of one product are.
type Profile struct {
	Name    string
	Shipped fs.FS    // holds bundles/<name>.yml and profiles/<name>/profile.yml; may be nil
	Home    string   // may hold the same, and the user's patch files
	Patches []string // further patch files, which must exist
}

// Layers is what a profile's files say.
type Layers struct {
	Bundles   []Layer
	Installed []Layer  // the bundles that came with installed plugins
	User      []Layer  // each labelled with its file, which need not exist
	Files     []string // every file on disk that was looked for, even if reading failed
	Blank     []string // those of them that are missing or hold no document
}

// UserFiles returns the patch file of this profile and that of every profile, which wins.
func (p Profile) UserFiles() (own, shared string) {
	return filepath.Join(p.Home, "profiles", p.Name, PatchFile), filepath.Join(p.Home, PatchFile)
}

// Read reads all the layers, lowest first. One that cannot be read is empty.
func (p Profile) Read() (Layers, error) {
	layers, err := p.readBundles()
	err = errors.Join(err, p.readInstalled(&layers))
	own, shared := p.UserFiles()
	files := append([]string{own, shared}, p.Patches...)
	for _, file := range files {
		layer, layerErr := layers.read(file, file)
		layers.User = append(layers.User, layer)
		if !errors.Is(layerErr, fs.ErrNotExist) || slices.Contains(p.Patches, file) {
			err = errors.Join(err, layerErr)
		}
	}
	return layers, err
}

// readFile does not take a link that leads nowhere for a file that was never made.
func readFile(file string) ([]byte, error) {
	data, err := text.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		if dangling := links.Check(file); dangling != nil {
			return nil, dangling
		}
	}
	return data, err
}

// read reads one patch file, and notes it in Files and Blank.
func (l *Layers) read(label, file string) (Layer, error) {
	l.Files = append(l.Files, file)
	// A reload would find a pipe empty, and silently drop what it had said.
	if info, err := os.Stat(file); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return Layer{Label: label}, fmt.Errorf("%s is a pipe, "+
			"and a patch is read again at each reload: save it to a file", file)
	}
	data, err := readFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		l.Blank = append(l.Blank, file)
	}
	if err != nil {
		return Layer{Label: label}, fmt.Errorf("cannot read a patch file: %w", err)
	}
	layer, err := ParseLayer(label, file, data)
	if layer.blank {
		l.Blank = append(l.Blank, file)
	}
	return layer, err
}

// ComposeBundles composes the bundles alone, so it works while a patch file is broken.
func (p Profile) ComposeBundles() (*Tree, error) {
	layers, err := p.readBundles()
	if err != nil {
		return nil, err
	}
	return Compose(layers.Bundles...)
}

func (p Profile) readBundles() (layers Layers, err error) {
	if !plainName(p.Name) {
		return layers, fmt.Errorf("%q cannot be the name of a profile", p.Name)
	}
	manifest := path.Join("profiles", p.Name, "profile.yml")
	file := filepath.Join(p.Home, manifest)
	layers.Files = append(layers.Files, file)
	data, err := readFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		layers.Blank = append(layers.Blank, file)
		if data, err = p.shipped(manifest); err != nil {
			return layers, fmt.Errorf("there is no profile %q: "+
				"to make one, write `bundles: [base, headless]` to %s", p.Name, file)
		}
	}
	if err != nil {
		return layers, err
	}
	names, err := bundleNames(file, data)
	for _, name := range names {
		err = errors.Join(err, p.readBundle(&layers, name))
	}
	return layers, err
}

func (p Profile) shipped(name string) ([]byte, error) {
	if p.Shipped == nil {
		return nil, fs.ErrNotExist
	}
	return fs.ReadFile(p.Shipped, name)
}

func bundleNames(file string, data []byte) ([]*Value, error) {
	root, err := parse(file, data)
	if err != nil {
		return nil, err
	}
	if root == nil {
		return nil, Place{File: file}.Errorf("the profile is empty: " +
			"list its bundles, as in `bundles: [base, headless]`")
	}
	raw, err := root.JSON(nil)
	if err != nil {
		return nil, err
	}
	type manifest struct {
		Bundles []string `json:"bundles"`
	}
	if err := schema.For[manifest]().Validate(raw); err != nil {
		return nil, root.Blame("profile", err)
	}
	return root.get("bundles").items, nil
}

func (p Profile) readBundle(layers *Layers, entry *Value) (err error) {
	name := shortName(strings.Trim(entry.text, `"`))
	if !plainName(name) {
		return entry.Errorf("%s cannot be the name of a bundle", entry.text)
	}
	var layer Layer
	relative := path.Join("bundles", name+".yml")
	if data, shippedErr := p.shipped(relative); shippedErr == nil {
		layer, err = ParseLayer(name, relative, data)
	} else {
		file := filepath.Join(p.Home, relative)
		if layer, err = layers.read(name, file); errors.Is(err, fs.ErrNotExist) {
			return entry.Errorf("there is no bundle %q: write its rows to %s", name, file)
		}
	}
	layers.Bundles = append(layers.Bundles, layer)
	return err
}

func plainName(name string) bool {
	return !slices.Contains([]string{"", ".", "..", "node_modules"}, name) && !strings.ContainsAny(name, `/\`)
}
