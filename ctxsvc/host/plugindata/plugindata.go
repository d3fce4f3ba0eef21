// Package plugindata keeps what dsh stores for each plugin: its private directory, and
// records such as the tokens that it has spent. Every dsh with the same home shares them.
package plugindata

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/lockwait"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	stateDir  = "plugin-state"
	lockLimit = 30 * time.Second
)

// Place is a file or directory of one plugin. Confined agents can read none of them.
type Place struct {
	Path   string
	info   *launch.Info
	logger *slog.Logger
}

// At returns the place whose name is a plugin's followed by a suffix, such as ".json".
func At(c *cordis.Context, plugin, suffix string) Place {
	info := launch.Key.Use(c)
	return Place{info.HomePath(stateDir, plugin+suffix), info, c.Logger()}
}

// Stored returns the paths of all that is kept for a plugin.
func Stored(info *launch.Info, plugin string) (paths []string) {
	entries, _ := os.ReadDir(info.HomePath(stateDir)) // There is none until a plugin stores something.
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, plugin+".") && filepath.Ext(name) != ".lock" {
			paths = append(paths, info.HomePath(stateDir, name))
		}
	}
	return paths
}

// Lock keeps other processes from changing the place, and Ctrl-Z from stopping this one meanwhile.
func (p Place) Lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(p.Path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(p.Path + ".lock")
	waiter := lockwait.Waiter{What: p.Path, Files: []string{lock.Path()}, Limit: lockLimit, Logger: p.logger}
	var release func()
	gaveUp := waiter.Wait(ctx, func() (refused bool) {
		release = p.info.Suspension.Hold()
		var locked bool
		if locked, err = lock.TryLock(); !locked {
			release()
		}
		return !locked && err == nil
	})
	if gaveUp != nil {
		return nil, gaveUp
	} else if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", p.Path, err)
	}
	return func() {
		_ = lock.Close() // The lock ends with the file.
		release()
	}, nil
}

// Read returns the record in a place, or the zero value if there is none. A record is
// replaced whole, so readers need no lock.
func Read[T any](p Place) (record T, _ error) {
	data, err := text.ReadFile(p.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	} else if err != nil {
		return record, err
	}
	if err := jsonx.Unmarshal(data, &record); err != nil {
		return record, fmt.Errorf("%s is damaged (%w): mend or remove the file", p.Path, err)
	}
	return record, nil
}

// Update changes the record in a place, and loses no change that another process makes.
func Update[T any](ctx context.Context, p Place, change func(*T)) error {
	unlock, err := p.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := Read[T](p)
	if err != nil {
		return err
	}
	change(&record)
	return p.write(record)
}

func (p Place) write(record any) error {
	return renameio.WriteFile(p.Path, jsonx.Must(record), 0o600, renameio.WithTempDir(filepath.Dir(p.Path)))
}
