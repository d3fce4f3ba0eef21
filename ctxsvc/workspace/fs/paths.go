package fs

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
)

// Locate resolves a path that an agent, which may be nil, gave to a tool.
func Locate(ctx context.Context, files FS, a *agent.Agent, policy sandbox.Policy, path string) (Target, error) {
	if strings.TrimSpace(path) == "" {
		return Target{}, NotFound.Errorf("the path is blank")
	}
	return files.Resolve(ctx, Cwd(a, policy), path)
}

// ResolveEntry is [FS.Resolve] for an absolute path whose last name is not followed if it is a link.
func ResolveEntry(ctx context.Context, files FS, path string) (Target, error) {
	path = filepath.Clean(path)
	dir, err := files.Resolve(ctx, "", filepath.Dir(path))
	if err != nil {
		return Target{}, err
	}
	return Target{Key: filepath.Join(dir.Key, filepath.Base(path)), Path: path}, nil
}

// ExpandHome puts the user's home in the place of a leading ~, as a shell does.
func ExpandHome(home, path string) (string, error) {
	if !StartsAtHome(path) {
		return path, nil
	}
	if !filepath.IsAbs(home) {
		return "", NotFound.Errorf("%s: ~ stands for nothing, since HOME is not an absolute path", path)
	}
	return home + path[1:], nil
}

// StartsAtHome reports whether a path is ~ or lies beneath it.
func StartsAtHome(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// Cwd returns where the relative paths of an agent, which may be nil, start.
func Cwd(a *agent.Agent, policy sandbox.Policy) string {
	if a == nil || a.Cwd() == "" {
		return policy.Workspace
	}
	return a.Cwd()
}

// Abs makes a path from a config absolute, starting from dir.
func Abs(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// ProjectRoot returns the nearest directory, from cwd upwards, that holds one of
// the markers, or else cwd.
func ProjectRoot(ctx context.Context, files FS, cwd string, markers ...string) string {
	for dir := cwd; ; dir = filepath.Dir(dir) {
		for _, marker := range markers {
			if _, err := files.Stat(ctx, filepath.Join(dir, marker)); err == nil {
				return dir
			}
		}
		if dir == filepath.Dir(dir) {
			return cwd
		}
	}
}

// ReadUnasked reads a file that goes into a prompt though nobody named it, with LF
// line ends. A cloned repository can link such a file to anything, so secrets are
// out of its reach in every mode.
func ReadUnasked(ctx context.Context, files FS, policy sandbox.Policy, path string, maxBytes int64) (string, error) {
	target, err := files.Resolve(ctx, "", path)
	if err != nil {
		return "", err
	}
	policy.Mode, policy.Readable = sandbox.ReadOnly, nil // What it reads may be kept for other agents.
	file, info, err := files.Open(ctx, policy, target)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info.Size > maxBytes {
		return "", TooLarge.Errorf("%s is larger than %d bytes", path, maxBytes)
	}
	data, err := text.Read(file)
	return strings.ToValidUTF8(strings.ReplaceAll(string(data), "\r\n", "\n"), "\uFFFD"), err
}
