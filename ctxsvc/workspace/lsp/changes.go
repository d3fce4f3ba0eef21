package lsp

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

const (
	maxScanItems = 200_000
	// maxIgnoredItems tells a directory of generated code from one of build output or data.
	maxIgnoredItems = 10_000
)

// survey is the state of the workspace at one moment.
type survey struct {
	files    map[string]stamp
	packages map[string]fs.Version
}

// stamp differs after any change to a file.
type stamp struct{ size, inode, modified, changed int64 }

type fileChange struct {
	URI  string `json:"uri"`
	Type int    `json:"type"`
}

// The kinds of change to a file.
const (
	created = 1 + iota
	modified
	deleted
)

// scanner is the part of [fs.Trees] that is needed here.
type scanner interface {
	Scan(context.Context, sandbox.Policy, fs.Scan) (fs.Tree, error)
}

// findChanges returns the changes to the workspace since it last did, or else [errOutdated]. A world has no watcher,
// and servers such as gopls watch nothing themselves. Where it cannot scan, only open files are followed.
func (c *client) findChanges(ctx context.Context) (changes []fileChange, _ error) {
	before, now := c.surveyed, c.survey(ctx)
	if now == nil {
		return nil, nil
	}
	if c.surveyed = now; before == nil {
		return nil, nil
	}
	if !maps.Equal(before.packages, now.packages) {
		return nil, errOutdated
	}
	for path, is := range now.files {
		if was, existed := before.files[path]; !existed {
			changes = append(changes, fileChange{uriOf(path), created})
		} else if was != is {
			changes = append(changes, fileChange{uriOf(path), modified})
		}
		delete(before.files, path)
	}
	for path := range before.files {
		changes = append(changes, fileChange{uriOf(path), deleted})
	}
	return changes, nil
}

// survey returns nil if the workspace cannot be scanned.
func (c *client) survey(ctx context.Context) *survey {
	tree, err := c.scan(ctx, c.server.policy.Workspace, maxScanItems)
	if err != nil {
		return nil
	}
	items, leftOut := tree.Items, slices.Clone(tree.LeftOut)
	for _, dir := range tree.LeftOut {
		ignored := c.scanIgnored(ctx, dir)
		items, leftOut = append(items, ignored.Items...), append(leftOut, ignored.LeftOut...)
	}
	s := &survey{make(map[string]stamp, len(items)), c.listPackages(ctx, leftOut)}
	for _, item := range items {
		if item.Kind == fs.File {
			s.files[item.Path] = stamp{item.Size, item.Inode, item.Modified, item.Changed}
		}
	}
	if ctx.Err() != nil { // What is missing would pass for deleted.
		return nil
	}
	return s
}

// scanIgnored lists the source files of a directory that git ignores, since they may be generated.
func (c *client) scanIgnored(ctx context.Context, dir string) fs.Tree {
	isVersionControl := !new(fs.Query).Wants(dir, true)
	if isVersionControl || isSkipped(dir) || c.tooLarge[dir] {
		return fs.Tree{}
	}
	tree, err := c.scan(ctx, dir, maxIgnoredItems)
	if err != nil {
		c.tooLarge[dir] = errors.Is(err, fs.TooLarge)
		return fs.Tree{}
	}
	tree.Items = slices.DeleteFunc(tree.Items, func(item fs.Item) bool { return c.server.language(item.Path) == "" })
	return tree
}

// scan leaves out the directories that git ignores below the root, but no other file.
func (c *client) scan(ctx context.Context, root string, limit int) (fs.Tree, error) {
	files, ok := c.server.world.Files.(scanner)
	if !ok {
		return fs.Tree{}, errors.ErrUnsupported
	}
	return files.Scan(ctx, c.server.policy, fs.Scan{
		Root: root, MaxItems: limit, Skips: isSkipped, Includes: func(string) bool { return true },
	})
}

func isSkipped(dir string) bool {
	return extensionsOfPackages(dir) != nil || filepath.Base(dir) == "__pycache__"
}
