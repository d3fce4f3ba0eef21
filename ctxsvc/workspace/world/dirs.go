package world

import (
	"context"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// CanWorkIn reports whether an absolute path leads to a directory. A world without
// files has no way to tell, and accepts any.
func (w World) CanWorkIn(ctx context.Context, dir string) bool {
	if w.Files == nil {
		return true
	}
	info, err := w.Files.Stat(ctx, dir)
	return err == nil && info.IsDir
}

// SameDir reports whether two absolute paths lead to one directory. A world without
// files compares them as they are spelt.
func (w World) SameDir(ctx context.Context, a, b string) bool {
	if w.Files == nil {
		return filepath.Clean(a) == filepath.Clean(b)
	}
	keyA, versionA := w.identify(ctx, a)
	keyB, versionB := w.identify(ctx, b)
	// Keys differ where case is ignored or a directory is mounted twice. Versions differ while it changes.
	return versionA != "" && (keyA == keyB || versionA == versionB)
}

// identify returns nothing for a path that leads nowhere.
func (w World) identify(ctx context.Context, path string) (key string, _ fs.Version) {
	target, err := w.Files.Resolve(ctx, w.Cwd, path)
	if err != nil {
		return "", ""
	}
	info, err := w.Files.Stat(ctx, target.Key)
	if err != nil {
		return "", ""
	}
	return target.Key, info.Version
}
