// Package spilllocal keeps saved results in files: <root>/session-<conversation>/<session>-<random>-<name>.
//
// A conversation is a session with its subagents, which hand each other paths. The
// sandbox shows an agent the directory of its own, and of those that it was forked from.
package spilllocal

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	dirPrefix = "session-"
	anyTag    = "????????????"
)

// tag stands for a session's id in a name.
func tag(id string) string {
	hash := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%x", hash[:len(anyTag)/2])
}

type config struct {
	Root        string `json:"root,omitzero" doc:"a directory for nothing else, since agents cannot read the rest of it; the default is spill in the home"`
	MaxAgeHours int    `json:"maxAgeHours,omitzero" min:"1" doc:"older files are removed"`
}

type store struct {
	c        *cordis.Context
	root     string
	maxAge   time.Duration
	reserve  func() // It makes a configured root.
	lineages peragent.State[lineage]

	mu    sync.Mutex // It keeps a new directory from being removed as an empty one.
	swept time.Time
}

// lineage is the directories of an agent.
type lineage struct {
	written string
	read    []string
}

// Plugin provides [spill.Key].
func Plugin() plugin.Definition {
	return plugin.Define("spill-local", config{MaxAgeHours: 7 * 24}, func(c *cordis.Context, config config) error {
		info := launch.Key.Use(c)
		root := cmp.Or(config.Root, info.HomePath("spill"))
		if !filepath.IsAbs(root) {
			root = filepath.Join(info.Cwd, root)
		}
		s := &store{c: c, root: root, maxAge: time.Duration(config.MaxAgeHours) * time.Hour}
		// To guard a missing directory, the sandbox would have to freeze the one above it.
		s.reserve = sync.OnceFunc(func() {
			if config.Root != "" {
				_ = os.MkdirAll(s.root, 0o700) // Create says what is wrong
			}
		})
		return errors.Join(s.lineages.Attach(c), session.Deleted.On(c, s.forget), spill.Key.Provide(c, s))
	}, launch.Key)
}

func (s *store) Dirs(a *agent.Agent) (root string, own []string) {
	s.reserve()
	if a != nil {
		for _, dir := range s.lineage(a).read {
			own = append(own, filepath.Join(s.root, dir))
		}
	}
	return s.root, own
}

func (s *store) lineage(a *agent.Agent) lineage {
	known, unlock := s.lineages.Lock(a)
	defer unlock()
	if known.read != nil {
		return *known
	}
	for header := a.Session().Header(); header.ID != ""; header = s.header(header.ParentSession) {
		dir := dirPrefix + tag(header.ID)
		if slices.Contains(known.read, dir) { // An imported log can name any parent.
			break
		}
		known.read = append(known.read, dir)
		if known.written == "" && header.Origin != session.OriginSubagent {
			known.written = dir
		}
	}
	known.written = cmp.Or(known.written, known.read[0])
	return *known
}

// header returns that of a live or stored session, or else none.
func (s *store) header(id string) session.Header {
	sessions, ok := session.Key.Get(s.c)
	if !ok || id == "" {
		return session.Header{}
	}
	if live := sessions.Get(id); live != nil {
		return live.Header()
	}
	stored, _ := sessions.Store().Stat(id) // The files of a deleted session went with it.
	return stored.Header
}

func (s *store) Create(_ context.Context, a *agent.Agent, name string) (spill.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.swept) > time.Hour {
		s.swept = time.Now()
		// What cannot be removed is tried again next time.
		_ = s.remove(func(_ string, file fs.FileInfo) bool { return time.Since(file.ModTime()) > s.maxAge })
	}
	dir := s.lineage(a).written
	if err := os.MkdirAll(filepath.Join(s.root, dir), 0o700); err != nil {
		return nil, err
	}
	// If the root is a link, the sandbox hides that, and shows the files only where they lie.
	target, err := filepath.EvalSymlinks(s.root)
	if err != nil {
		return nil, err
	}
	// A configured root may be one in which another program can plant links.
	root, err := os.OpenRoot(target)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	name = tag(a.ID()) + "-" + rand.Text()[:10] + "-" + filepath.Base(name)
	file, err := root.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return savedFile{file}, nil
}

type savedFile struct{ *os.File }

func (f savedFile) Remove() error { return os.Remove(f.Name()) }

// forget removes the files of conversations, and those that subagents added to one.
func (s *store) forget(ids []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	gone := map[string]bool{}
	for _, id := range ids {
		gone[tag(id)] = true
	}
	err := s.remove(func(dir string, file fs.FileInfo) bool {
		return gone[strings.TrimPrefix(dir, dirPrefix)] || gone[file.Name()[:len(anyTag)]]
	})
	if err != nil {
		return fmt.Errorf("cannot remove the saved results of deleted sessions: %w", err)
	}
	return nil
}

// remove removes the chosen files, and the directories that are left empty.
func (s *store) remove(chosen func(dir string, file fs.FileInfo) bool) error {
	root, err := os.OpenRoot(s.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	dirs, err := fs.Glob(root.FS(), dirPrefix+anyTag)
	for _, dir := range dirs {
		paths, _ := fs.Glob(root.FS(), dir+"/"+anyTag+"-*")
		for _, path := range paths {
			if file, missing := root.Lstat(path); missing == nil && chosen(dir, file) {
				err = errors.Join(err, root.Remove(path))
			}
		}
		_ = root.Remove(dir + "/") // This fails unless it is an empty directory.
	}
	return err
}
