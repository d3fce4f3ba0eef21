package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// onThisMachine lists the directories and files of ctxsvc that may use the machine that dsh runs on.
// All others reach files and processes through an agent's world.
var onThisMachine = []string{
	// These are dsh's own: its settings, its sessions, its script workers and the state of its guests.
	"ctxsvc/host",
	"ctxsvc/core/session/internal/disk",
	"ctxsvc/core/session/jsonl",
	"ctxsvc/core/session/sqlite",
	"ctxsvc/core/script",
	"ctxsvc/bridge/jsplugin/project.go",
	"ctxsvc/bridge/jsplugin/testrun.go",
	"ctxsvc/bridge/state.go",
	"ctxsvc/mcp/oauth/store.go",
	"ctxsvc/workspace/project/own.go",
	"ctxsvc/workspace/project/trust.go",
	// This is run by go generate, and is no part of dsh.
	"ctxsvc/core/llm/catalogue/generate",
	// These start ssh, and the far end that it reaches.
	"ctxsvc/workspace/remote/transport",
	"ctxsvc/workspace/remote/farend.go",
	// These provide the local world.
	"ctxsvc/workspace/fs/fslocal",
	"ctxsvc/workspace/spill/spilllocal",
	"ctxsvc/workspace/snapshot/snapshotlocal",
	"ctxsvc/workspace/worktree/worktreelocal",
	"ctxsvc/workspace/subprocess/subprocesslocal",
	"ctxsvc/workspace/sandbox/sandboxlocal",
	"ctxsvc/workspace/sandbox/sandboxpolicy",
	"ctxsvc/workspace/sandbox/gitdir",
	"ctxsvc/workspace/sandbox/guard",
	"ctxsvc/workspace/sandbox/caches",
	"ctxsvc/workspace/sandbox/hardlinks",
}

// machineAccess lists, by package, the functions that use this machine. Nil stands for all of them.
var machineAccess = map[string][]string{
	"os":                          nil,
	"os/exec":                     nil,
	"os/user":                     nil,
	"io/ioutil":                   nil,
	"golang.org/x/sys/unix":       nil,
	module + "internal/draft":     nil,
	module + "internal/pathcache": nil,
	"path/filepath":               {"Abs", "EvalSymlinks", "Glob", "Walk", "WalkDir"},
	module + "internal/text":      {"ReadFile"},
}

// machineUses returns the packages and functions through which a file uses this machine.
func machineUses(file *ast.File) (uses []string) {
	functions := map[string][]string{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		name := imported[strings.LastIndex(imported, "/")+1:]
		if spec.Name != nil {
			name = spec.Name.Name
		}
		some, listed := machineAccess[imported]
		if listed && some == nil {
			uses = append(uses, imported)
		}
		functions[name] = some
	}
	for node := range ast.Preorder(file) {
		selector, ok := node.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		if from, ok := selector.X.(*ast.Ident); ok && slices.Contains(functions[from.Name], selector.Sel.Name) {
			uses = append(uses, from.Name+"."+selector.Sel.Name)
		}
	}
	return uses
}

func TestConsumersGoThroughTheWorld(t *testing.T) {
	positions := token.NewFileSet()
	unneeded := slices.Clone(onThisMachine)
	parseSources(t, positions, func(dir string, file *ast.File) {
		name, uses := positions.File(file.Pos()).Name(), machineUses(file)
		if !within(dir, "ctxsvc") || len(uses) == 0 {
			return
		}
		if !within(name, onThisMachine...) {
			t.Errorf("%s uses %v instead of the agent's world", name, uses)
		}
		unneeded = slices.DeleteFunc(unneeded, func(allowed string) bool { return within(name, allowed) })
	})
	assert.Empty(t, unneeded, "these no longer use this machine")
}

func TestUsesOfTheMachineAreFound(t *testing.T) {
	const source = `package p; import (host "os"; paths "path/filepath"); var _, _ = paths.Join, paths.WalkDir`
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"os", "paths.WalkDir"}, machineUses(file))
}
