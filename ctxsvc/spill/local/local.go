// Package local keeps spilt texts in files. They are in the home and not the
// temporary directory, because a confined command may have one of its own.
package local

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/spill"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	Root        string `json:"root,omitzero" doc:"the default is spill in the home"`
	MaxAgeHours int    `json:"maxAgeHours,omitzero" min:"1" doc:"older files are removed"`
}

type store struct {
	config
	sweptHour atomic.Int64
}

// Plugin provides [spill.Key].
func Plugin() plugin.Definition {
	return plugin.Define("spill-local", config{MaxAgeHours: 7 * 24}, func(c *cordis.Context, config config) error {
		if info := launch.Key.Use(c); config.Root == "" {
			config.Root = info.HomePath("spill")
		} else if !filepath.IsAbs(config.Root) {
			config.Root = filepath.Join(info.Cwd, config.Root)
		}
		return spill.Key.Provide(c, &store{config: config})
	}, launch.Key)
}

func (s *store) Save(a *agent.Agent, name, text string) (string, error) {
	if hour := time.Now().Unix() / 3600; s.sweptHour.Swap(hour) != hour {
		s.sweep()
	}
	hash := sha256.Sum256([]byte(a.ID()))
	dir := fmt.Sprintf("session-%x", hash[:6])
	name = filepath.Join(dir, rand.Text()[:12]+"-"+filepath.Base(name))
	if err := os.MkdirAll(filepath.Join(s.Root, dir), 0o700); err != nil {
		return "", err
	}
	// A configured root may be one in which a confined command can plant links.
	root, err := os.OpenRoot(s.Root)
	if err != nil {
		return "", err
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, root.Remove(name))
	}
	return filepath.Join(s.Root, name), nil
}

// sweep removes old files, and the directories that this empties. What it cannot
// remove is tried again next time.
func (s *store) sweep() {
	root, err := os.OpenRoot(s.Root)
	if err != nil {
		return
	}
	defer root.Close()
	paths, _ := fs.Glob(root.FS(), "session-????????????/????????????-*")
	for _, path := range paths {
		if info, err := root.Lstat(path); err == nil && time.Since(info.ModTime()).Hours() > float64(s.MaxAgeHours) {
			_ = root.Remove(path)
			_ = root.Remove(filepath.Dir(path))
		}
	}
}
