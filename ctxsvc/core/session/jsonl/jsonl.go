// Package jsonl keeps each session in a file of JSON lines, in the layout and
// format of DeepSeek Harness.
package jsonl

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/internal/disk"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/core/session/search"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Config is the row's config.
type Config struct {
	Root        string `json:"root,omitempty" doc:"The directory of logs. A relative path starts at the dsh home."`
	Compression string `json:"compression,omitempty" enum:"zstd,none" doc:"How new logs are written. A log keeps the encoding that it has."`
	PackChunks  bool   `json:"packChunks,omitempty" doc:"Write a run of stream chunks as one line."`
	session.Batching
}

// Plugin provides [session.StoreKey].
func Plugin() plugin.Definition {
	defaults := Config{
		Root:        "session-store/jsonl",
		Compression: "zstd",
		PackChunks:  true,
		Batching:    session.DefaultBatching(),
	}
	return plugin.Define("session-persistence-jsonl", defaults, func(c *cordis.Context, config Config) error {
		if !filepath.IsAbs(config.Root) {
			config.Root = launch.Key.Use(c).HomePath(cmp.Or(config.Root, defaults.Root))
		}
		return session.StoreKey.Provide(c, New(config))
	}, launch.Key)
}

// Store is a [session.Store] in a tree of files.
type Store struct {
	config   Config
	compress func(dst, src []byte) []byte
}

// New returns a store, whose root is created on first use.
func New(config Config) *Store { return &Store{config, disk.Compressor()} }

// WriteDelay implements [session.Store].
func (s *Store) WriteDelay() time.Duration { return s.config.WriteDelay() }

// Files returns where the store keeps its data, for the sandbox to hide.
func (s *Store) Files() []string { return []string{s.config.Root} }

// Images implements [session.Store].
func (s *Store) Images() session.ImageStore { return s.images() }

func (s *Store) images() disk.Images { return disk.Images(filepath.Join(s.config.Root, ".images")) }

// Acquire implements [session.Store].
func (s *Store) Acquire(id string) (session.Writer, error) {
	lease, err := disk.Lease(filepath.Join(s.config.Root, ".locks"), id)
	if err != nil {
		return nil, err
	}
	return &writer{Lock: lease, store: s, id: id}, nil
}

// Read implements [session.Store].
func (s *Store) Read(id string) (session.Header, []session.Event, error) {
	path, err := s.locate(id)
	if err != nil {
		return session.Header{}, nil, err
	}
	log, _, err := readLog(id, path)
	return log.Header, log.Events, err
}

// readLog also reports whether more can be appended to the file as it is.
func readLog(id, path string) (log logfile.Log, clean bool, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return log, false, err
	}
	if log, err = logfile.DecodeBytes(describe(id, path), data, math.MaxInt); err == nil {
		err = checkPlace(id, path, log.Header)
	}
	log.Header.ID = id
	return log, err == nil && log.Torn == nil && (compressed(path) || data[len(data)-1] == '\n'), err
}

func describe(id, path string) string { return fmt.Sprintf("session %s (%s)", id, path) }

func checkPlace(id, path string, header session.Header) error {
	if header.ID != id || filepath.Base(filepath.Dir(filepath.Dir(path))) != projectName(header.Cwd) {
		return session.Corrupt.Errorf("%s is not where its header says that it belongs", describe(id, path))
	}
	return nil
}

// Stat implements [session.Store].
func (s *Store) Stat(id string) (session.Summary, error) {
	path, err := s.locate(id)
	if err != nil {
		return session.Summary{}, err
	}
	return summarize(id, path), nil
}

func summarize(id, path string) (summary session.Summary) {
	if info, err := os.Stat(path); err == nil {
		summary.UpdatedAt = info.ModTime().UnixMilli()
	}
	title, _ := os.ReadFile(filepath.Join(filepath.Dir(path), titleFile)) // Many sessions have no title.
	summary.Title = string(title)
	line, err := firstLine(path)
	if err == nil {
		summary.Header, err = logfile.DecodeHeader(describe(id, path), line)
	}
	if err == nil {
		err = checkPlace(id, path, summary.Header)
	}
	if err != nil {
		summary.Problem = err.Error()
	}
	summary.Header.ID = id
	return summary
}

func firstLine(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var r io.Reader = file
	if compressed(path) {
		decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		r = decoder
	}
	line, err := bufio.NewReader(io.LimitReader(r, 64<<10)).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return line, nil
}

// List implements [session.Store].
func (s *Store) List(q session.Query) ([]session.Summary, error) {
	projects, err := s.projects()
	if err != nil {
		return nil, err
	}
	var list []session.Summary
	for _, project := range projects {
		dirs, err := os.ReadDir(project)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, dir := range dirs {
			for _, path := range logsIn(filepath.Join(project, dir.Name())) {
				list = append(list, summarize(unescape(dir.Name()), path))
			}
		}
	}
	return q.Apply(list), nil
}

// Search implements [session.Store]. There is no index, so it reads the logs.
func (s *Store) Search(text string, within session.Query) ([]session.Hit, error) {
	return search.Scan(s, text, within, search.Text)
}
