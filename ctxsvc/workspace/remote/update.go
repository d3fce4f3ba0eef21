package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// A change is a function, which cannot cross. So it is made here, to the content that the file is
// expected to have, and the far end writes the result only if the file still has that version.

// maxSeenBytes bounds the texts that are kept of one machine's files.
const maxSeenBytes = 32 << 20

const replaceFile method[under[replacement], fs.Version] = "fs.replace"

type replacement struct {
	Target  fs.Target
	Guard   fs.Guard
	Content string
}

// seenFiles are what tools last found or left, by which an edit needs no read of its own.
type seenFiles struct {
	mu    sync.Mutex
	keys  map[string]string   // by path
	texts map[string]seenText // by key
	bytes int
}

type seenText struct {
	version fs.Version
	text    string
}

func (f *files) remember(o fs.Observation) {
	s := &f.seen
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys == nil || s.bytes > maxSeenBytes {
		s.keys, s.texts, s.bytes = map[string]string{}, map[string]seenText{}, 0
	}
	s.bytes += len(o.Path) + len(o.Key)
	s.keys[o.Path] = o.Key
	if o.Text != nil && o.Version != "" {
		s.bytes += len(*o.Text) - len(s.texts[o.Key].text)
		s.texts[o.Key] = seenText{o.Version, *o.Text}
	}
}

func (s *seenFiles) text(key string, version fs.Version) (_ string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, ok := s.texts[key]
	return seen.text, ok && seen.version == version
}

// Guess implements [fs.Guesser]. A path that no tool has seen is taken to have no links.
func (f *files) Guess(cwd, path string) (fs.Target, bool) {
	if strings.TrimSpace(path) == "" || fs.StartsAtHome(path) || strings.Contains("/"+path+"/", "/../") {
		return fs.Target{}, false
	}
	path = filepath.Clean(fs.Abs(cwd, path))
	f.seen.mu.Lock()
	defer f.seen.mu.Unlock()
	if key, ok := f.seen.keys[path]; ok {
		return fs.Target{Key: key, Path: path}, true
	}
	return fs.Target{Key: path, Path: path}, true
}

func (f *files) Update(
	ctx context.Context, policy sandbox.Policy, file fs.Target, guard fs.Guard, change fs.Change,
) (fs.Version, error) {
	for {
		if ctx.Err() != nil {
			return "", fs.Aborted.Errorf("cancelled before anything was written")
		}
		next, err := f.prepare(ctx, policy, file, guard, change)
		if _, named := errors.AsType[*failure](err); err != nil && !named {
			return "", fmt.Errorf("%s: %w", file.Path, err)
		} else if err != nil {
			return "", err
		}
		if conn := f.machine.current(); conn != nil {
			conn.probes.look(file.Key) // The tool looks next whether anything has changed the file again.
		}
		version, err := callUnder(ctx, f.machine, replaceFile, policy, next)
		overtaken := errors.Is(err, fs.StaleVersion) || errors.Is(err, fs.NotObserved)
		if !overtaken || guard != (fs.Guard{}) {
			return version, err
		}
	}
}

// prepare fetches the file only if the guard does not say what it must hold.
func (f *files) prepare(
	ctx context.Context, policy sandbox.Policy, file fs.Target, guard fs.Guard, change fs.Change,
) (next replacement, err error) {
	next = replacement{Target: file, Guard: guard}
	text, seen := f.seen.text(file.Key, guard.IfVersion)
	switch {
	case guard.IfAbsent:
		next.Content, err = change(nil, 0)
	case seen:
		next.Content, err = change(strings.NewReader(text), int64(len(text)))
	default:
		return f.fetchAndChange(ctx, policy, file, guard, change)
	}
	if err == nil {
		return next, nil
	}
	// A change that fails on content which the file no longer has is a stale one.
	info, statErr := f.Stat(ctx, file.Key)
	if statErr != nil && !errors.Is(statErr, fs.NotFound) {
		return next, statErr
	}
	if stale := guard.Check(info.Version); stale != nil {
		return next, stale
	}
	return next, err
}

func (f *files) fetchAndChange(
	ctx context.Context, policy sandbox.Policy, file fs.Target, guard fs.Guard, change fs.Change,
) (replacement, error) {
	var old io.Reader
	content, info, err := f.Open(ctx, policy, file)
	if err == nil {
		defer content.Close()
		old = content
	} else if !errors.Is(err, fs.NotFound) {
		return replacement{}, err
	}
	if err := guard.Check(info.Version); err != nil {
		return replacement{}, err
	}
	next := replacement{Target: file, Guard: fs.Guard{IfAbsent: old == nil, IfVersion: info.Version}}
	next.Content, err = change(old, info.Size)
	return next, err
}

// checkGuess keeps a policy from being asked about a key that still has a link in it.
func (r *request) checkGuess(guessed fs.Target) error {
	target, err := r.Files.Resolve(r, "", guessed.Path)
	if err == nil && target.Key != guessed.Key {
		return fs.IOError.Errorf("%s now leads to another file, which was left alone", guessed.Path)
	}
	return err
}

func receiveFile(r *request, policy sandbox.Policy, in replacement) (fs.Version, error) {
	if err := r.checkGuess(in.Target); err != nil {
		return "", err
	}
	return r.Files.Update(r, policy, in.Target, in.Guard, func(io.Reader, int64) (string, error) { return in.Content, nil })
}
