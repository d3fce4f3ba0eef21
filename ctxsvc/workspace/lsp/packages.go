package lsp

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// errOutdated has the server started again. Servers remember that an import failed, and
// take in new packages late or never, even if they are told of them.
var errOutdated = errors.New("the installed packages have changed")

// extensionsOfPackages returns the kinds of file that import from a directory, if packages are installed in it.
func extensionsOfPackages(dir string) []string {
	switch filepath.Base(dir) {
	case "node_modules":
		return []string{".js", ".ts"}
	case "site-packages":
		return []string{".py"}
	}
	return nil
}

// listPackages returns the packages for this server that any of some directories holds.
// They have too many files to scan, so each has the version of its own directory.
func (c *client) listPackages(ctx context.Context, dirs []string) map[string]fs.Version {
	files, packages := c.server.world.Files, map[string]fs.Version{}
	isServed := func(extension string) bool { return c.server.language(extension) != "" }
	for _, dir := range dirs {
		if !slices.ContainsFunc(extensionsOfPackages(dir), isServed) {
			continue
		}
		entries, _ := files.List(ctx, c.server.policy, fs.Target{Key: dir, Path: dir}) // Nor could the server read it.
		for _, entry := range entries {
			if isCache(entry.Name) {
				continue
			}
			path := filepath.Join(dir, entry.Name)
			var info fs.Info
			// A link may lead into the workspace, which changes all the time.
			if entry.IsDir && !holdsBytecode(path) {
				info, _ = files.Stat(ctx, path)
			}
			packages[path] = info.Version
		}
	}
	return packages
}

// isCache recognises what tools keep among the packages. pnpm keeps the packages themselves in a hidden directory.
func isCache(name string) bool {
	return name == "__pycache__" || strings.HasPrefix(name, ".") && name != ".pnpm"
}

// holdsBytecode recognises the code of a Python package, whose directory changes when it is first imported.
// Its .dist-info directory tells of an installation instead.
func holdsBytecode(path string) bool {
	return filepath.Base(filepath.Dir(path)) == "site-packages" && filepath.Ext(path) != ".dist-info"
}
