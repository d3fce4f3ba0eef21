// Package pathcache answers questions about many paths that share their directories, with few system calls.
package pathcache

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Cache remembers what it has learnt of clean, absolute paths, and asks nothing about what lies beneath
// a missing one. It never forgets, so make one for each decision. It is not safe for concurrent use.
type Cache struct {
	links  map[string]string
	exists map[string]bool
}

// New returns an empty cache.
func New() *Cache {
	const usualPaths = 64
	return &Cache{links: make(map[string]string, usualPaths), exists: make(map[string]bool, usualPaths)}
}

// Readlink returns where a link leads, and "" for any other path.
func (c *Cache) Readlink(path string) string {
	if to, known := c.links[path]; known {
		return to
	}
	if c.isKnownMissing(parent(path)) {
		c.exists[path] = false
		return ""
	}
	to, err := os.Readlink(path)
	if errors.Is(err, fs.ErrNotExist) {
		c.exists[path] = false
	}
	c.links[path] = to
	return to
}

// ReadDir lists what it can of a directory.
func (c *Cache) ReadDir(dir string) []fs.DirEntry {
	if c.isKnownMissing(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			c.links[dir+"/"+entry.Name()] = ""
		}
	}
	return entries
}

// Exists reports whether a path leads to a file or directory that this process can reach.
func (c *Cache) Exists(path string) bool {
	return c.dirExists(parent(path)) && !c.isKnownMissing(path) && canStat(path)
}

func (c *Cache) dirExists(dir string) bool {
	if dir == "" {
		return true
	}
	exists, known := c.exists[dir]
	if !known {
		exists = c.Exists(dir)
		c.exists[dir] = exists
	}
	return exists
}

func (c *Cache) isKnownMissing(path string) bool {
	exists, known := c.exists[path]
	return known && !exists
}

// canStat does without [os.Stat], which allocates a description or an error each time.
func canStat(path string) bool {
	var info syscall.Stat_t
	for {
		if err := syscall.Stat(path, &info); !errors.Is(err, syscall.EINTR) {
			return err == nil
		}
	}
}

// parent returns "" for the root, and for what lies directly in it.
func parent(path string) string {
	return path[:max(strings.LastIndexByte(path, '/'), 0)]
}
