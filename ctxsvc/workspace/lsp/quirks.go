package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// This file has what the built-in servers need beyond the protocol.

// introduce makes a server take in files that were made since it started.
func (c *client) introduce(ctx context.Context, paths []string) error {
	const maxDirectories = 20
	visited := map[string]bool{}
	for _, path := range paths {
		dir := filepath.Dir(path)
		if c.server.language(path) == "" || visited[dir] || len(visited) == maxDirectories {
			continue
		}
		visited[dir] = true
		switch c.server.id {
		case "pyright":
			c.update(func() { c.isListing = true })
		case "gopls":
			if err := c.visit(ctx, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// visit has gopls load a file's package, which it does for a new one only when it is asked about it.
func (c *client) visit(ctx context.Context, path string) error {
	file, err := read(ctx, c.server.world.Files, c.server.policy, fs.Target{Key: path, Path: path})
	if err != nil {
		return context.Cause(ctx)
	}
	c.show(file)
	params := object{"textDocument": documentID(path), "position": position{}}
	err = c.ask(ctx, "textDocument/hover", params, new(json.RawMessage))
	if _, refused := errors.AsType[*rpcError](err); refused {
		return nil
	}
	return err
}

// foundNothing recognises how gopls says that no symbol is at a position.
func foundNothing(err error) bool {
	refusal, ok := errors.AsType[*rpcError](err)
	return ok && strings.Contains(refusal.Message, "no identifier found")
}

// findSettings points pyright at the workspace's virtual environment, without which each import is an error.
func (c *client) findSettings(ctx context.Context) object {
	if c.server.Configuration == nil && c.server.id == "pyright" {
		python := filepath.Join(c.server.policy.Workspace, ".venv", "bin", "python")
		if _, err := c.server.world.Files.Stat(ctx, python); err == nil {
			return object{"python": object{"pythonPath": python}}
		}
	}
	return c.server.Configuration
}

// awaitListing waits for pyright to list the workspace's files. Until then it finds references
// only in open ones, and only its log tells when that is over.
func (c *client) awaitListing(ctx context.Context) error {
	const limit = 10 * time.Second // The log may be turned off, or the new file excluded.
	_, err := c.await(ctx, limit, func() bool { return !c.isListing })
	c.update(func() { c.isListing = false })
	return err
}

func endsListing(logged string) bool {
	return strings.HasPrefix(logged, "No source files") ||
		strings.HasPrefix(logged, "Found ") && strings.Contains(logged, " source file")
}

// tsserverRequest is how typescript-language-server can be asked for errors. What it publishes comes in
// parts, and has no version.
const tsserverRequest = "typescript.tsserverRequest"

func (c *client) pullFromTsserver(ctx context.Context, path string) (found []diagnostic, err error) {
	for _, request := range []string{"syntacticDiagnosticsSync", "semanticDiagnosticsSync"} {
		var response struct {
			Body []struct {
				Start          struct{ Line, Offset int }
				Text, Category string
			}
		}
		params := object{"command": tsserverRequest, "arguments": []any{request, object{"file": uriOf(path)}}}
		err = errors.Join(err, c.ask(ctx, "workspace/executeCommand", params, &response))
		for _, item := range response.Body {
			if item.Category == "error" {
				start := position{item.Start.Line - 1, item.Start.Offset - 1}
				found = append(found, diagnostic{Range: span{Start: start}, Message: item.Text})
			}
		}
	}
	return found, err
}
