// Package sqlite is the default session store: one database that any number of
// processes share.
package sqlite

import (
	"cmp"
	"database/sql"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/internal/disk"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Config is the row's config.
type Config struct {
	Path string `json:"path,omitempty" doc:"The database file. A relative path starts at the dsh home."`
}

// Plugin provides [session.StoreKey].
func Plugin() plugin.Definition {
	defaults := Config{Path: "session-store/sessions.db"}
	return plugin.Define("session-persistence-sqlite", defaults, func(c *cordis.Context, config Config) error {
		if !filepath.IsAbs(config.Path) {
			config.Path = launch.Key.Use(c).HomePath(cmp.Or(config.Path, defaults.Path))
		}
		store := New(config.Path)
		if err := c.Defer("session database", store.Close); err != nil {
			return err
		}
		return session.StoreKey.Provide(c, store)
	}, launch.Key)
}

// Store is a [session.Store] in one SQLite file.
type Store struct {
	path     string
	compress func(dst, src []byte) []byte
	hashed   atomic.Pointer[run]

	opening sync.Mutex
	db      *sql.DB
	closed  bool

	queuing sync.Mutex
	queue   []*batch

	committing sync.Mutex
	statements map[string]*sql.Stmt
	conn       *sql.Conn // the one that writes
	indexDue   bool
}

// New returns the store at path, which is opened or created on first use.
func New(path string) *Store {
	return &Store{path: path, compress: disk.Compressor()}
}

func (s *Store) database() (*sql.DB, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.closed {
		return nil, errors.New("the session store is closed")
	}
	var err error
	if s.db == nil {
		s.db, err = open(s.path)
	}
	return s.db, err
}

// Close closes the database.
func (s *Store) Close() error {
	s.committing.Lock()
	defer s.committing.Unlock()
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.closed = true; s.db == nil {
		return nil
	}
	for _, statement := range s.statements {
		if statement != nil {
			statement.Close()
		}
	}
	if s.conn != nil {
		s.conn.Close()
	}
	return s.db.Close()
}

// WriteDelay implements [session.Store].
func (s *Store) WriteDelay() time.Duration { return session.DefaultBatching().WriteDelay() }

// Files returns where the store keeps its data, for the sandbox to hide.
func (s *Store) Files() []string {
	return []string{s.path, s.path + "-wal", s.path + "-shm", s.path + "-journal", s.path + "-locks", s.path + "-damaged"}
}

// Acquire implements [session.Store].
func (s *Store) Acquire(id string) (session.Writer, error) {
	lease, err := disk.Lease(s.path+"-locks", id)
	if err != nil {
		return nil, err
	}
	return &writer{lease, s, id}, nil
}
