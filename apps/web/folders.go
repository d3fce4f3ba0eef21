package web

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const maxFolders = 1000

type folderRef struct {
	Path string `json:"path"`
}

// folder is a directory that could be a workspace, and the directories in it.
type folder struct {
	Path    string   `json:"path"`
	Parent  string   `json:"parent"`
	Folders []string `json:"folders"` // The hidden ones come last.
	Cut     bool     `json:"cut,omitzero"`
}

func (s *server) folders(ctx context.Context, in folderRef) (folder, error) {
	place, err := s.workspace(ctx, in.Path)
	if err != nil {
		return folder{}, err
	}
	here, err := world.At(s.c(), place).With(fs.Key)
	if err != nil {
		return folder{}, err
	}
	host, path := launch.SplitPlace(place)
	dir, err := here.Files.Resolve(ctx, here.Cwd, path)
	if err != nil {
		return folder{}, err
	}
	entries, err := here.Files.List(ctx, sandbox.Policy{Mode: sandbox.FullAccess}, dir)
	if err != nil {
		return folder{}, err
	}
	var plain, hidden []string
	for _, entry := range entries {
		switch {
		case !entry.IsDir && !here.CanWorkIn(ctx, filepath.Join(path, entry.Name)): // It may be a link to one.
		case strings.HasPrefix(entry.Name, "."):
			hidden = append(hidden, entry.Name)
		default:
			plain = append(plain, entry.Name)
		}
	}
	names := slices.Concat(plain, hidden)
	shown := names[:min(len(names), maxFolders)]
	parent := launch.JoinPlace(host, filepath.Dir(path))
	return folder{Path: place, Parent: parent, Folders: shown, Cut: len(shown) < len(names)}, nil
}
