package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dsh-go/dsh/apps/manage/source"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Packed is an archive as npm makes them.
type Packed struct {
	FileName string
	Archive  []byte
	Files    []string
}

// Pack makes an archive of the user's own project or file, and tries it as its user would get it.
func (m Manager) Pack(ctx context.Context, path string, progress io.Writer) (packed Packed, _ error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return packed, err
	}
	described, err := source.ReadPackage(path)
	switch {
	case err == nil:
		packed.Archive, packed.Files, err = described.Pack()
	case errors.Is(err, fs.ErrNotExist) || wasm.IsPluginFile(path):
		described, packed, err = m.packModule(ctx, path, progress)
	}
	if err != nil {
		return packed, fmt.Errorf("%s: %w", path, err)
	}
	name := cmp.Or(described.Name, filepath.Base(path)) + "-" + cmp.Or(described.Version, "0.0.0")
	packed.FileName = strings.TrimLeft(regexp.MustCompile(`[^\w.+-]+`).ReplaceAllString(name, "-"), "-.") + ".tgz"
	return packed, m.tryPacked(ctx, packed, progress)
}

func (m Manager) packModule(ctx context.Context, path string, progress io.Writer) (*source.Package, Packed, error) {
	data, err := m.Build(ctx, path, progress)
	if err != nil {
		return nil, Packed{}, err
	}
	c, err := m.identify(wasm.NameOf(path), false, data)
	if err != nil {
		return nil, Packed{}, err
	}
	described := &source.Package{
		Name:        strings.ToLower(c.Name), // as npm wants it
		Version:     cmp.Or(c.Manifest.Version, "0.0.0"),
		Description: c.Manifest.Description,
		Main:        c.Name + c.extension,
	}
	described.Dsh.MinDsh = c.Manifest.MinDsh
	archive, err := described.PackModule(data)
	return described, Packed{Archive: archive, Files: []string{"package.json", described.Main}}, err
}

func (m Manager) tryPacked(ctx context.Context, packed Packed, progress io.Writer) error {
	dir, err := os.MkdirTemp("", "dsh-pack-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, packed.FileName)
	if err := os.WriteFile(file, packed.Archive, 0o600); err != nil {
		return err
	}
	if _, err := m.Fetch(ctx, Request{Source: file, Progress: progress}); err != nil {
		return fmt.Errorf("the archive, which has %s, would not install: %w",
			strings.Join(packed.Files, ", "), withoutPath{err, dir, false})
	}
	return nil
}
