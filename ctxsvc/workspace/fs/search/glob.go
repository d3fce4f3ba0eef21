package search

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

type globArgs struct {
	Pattern string `json:"pattern" doc:"Such as **/*.go or src/**/*.{ts,tsx}. Without a slash it matches file names at any depth."`
	Path    string `json:"path,omitzero" doc:"By default the working directory."`
	Ignored
}

type globbed struct {
	Root  string   `json:"root"`
	Paths []string `json:"paths"`

	saved   string
	skipped []string
	ignored bool
}

func (t *toolset) globTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name:    "glob",
		Display: wire.Shows(wire.SearchTool, "pattern"),
		Description: fmt.Sprintf("List the files whose paths match a pattern, least recently changed first. "+
			"It leaves out directories, and git-ignored files unless path names them. "+
			"It shows %d paths and saves a longer list to a file.", t.GlobMaxResults),
		ReadOnly: true,
	}, t.glob, t.renderGlob)
}

func (t *toolset) glob(ctx context.Context, call *tools.Call, args globArgs) (globbed, error) {
	if strings.TrimSpace(args.Pattern) == "" {
		return globbed{}, tools.InvalidArgs.Errorf("pattern must not be blank")
	}
	if filepath.IsAbs(args.Pattern) || fs.StartsAtHome(args.Pattern) {
		dir, rest := doublestar.SplitPattern(args.Pattern)
		if fs.StartsAtHome(dir) || dir != "/" && t.exists(ctx, call, dir) {
			args.Path, args.Pattern = dir, "/"+rest
		} // Otherwise the slash only anchors it, as in a .gitignore.
	} else if strings.HasPrefix(args.Pattern, "../") && args.Path == "" {
		dir, rest := doublestar.SplitPattern(args.Pattern)
		args.Path, args.Pattern = dir, "/"+rest
	}
	query := fs.Query{Glob: args.Pattern, IncludeIgnored: args.IncludeIgnored}
	glob := func(ctx context.Context, files fs.FS, policy sandbox.Policy, query fs.Query) (fs.Found[string], error) {
		return files.Glob(ctx, policy, query)
	}
	query, found, err := search(ctx, t, call, args.Path, query, glob)
	g := globbed{Root: query.Label, Paths: found.Items, skipped: found.Skipped, ignored: found.Ignored}
	if err == nil && len(g.Paths) > t.GlobMaxResults {
		g.saved = t.save(ctx, call, func() string { return strings.Join(g.Paths, "\n") })
	}
	return g, err
}

func (t *toolset) exists(ctx context.Context, call *tools.Call, path string) bool {
	files := world.Of(t.c, call.Agent).Files
	if files == nil {
		return false
	}
	_, err := files.Stat(ctx, path)
	return err == nil
}

func (t *toolset) renderGlob(_ globArgs, g globbed) string {
	text := "No files found" + ignoredNote(g.ignored)
	if total := len(g.Paths); total > t.GlobMaxResults {
		paths, how := g.Paths, ""
		if t.SampleOverCapGlobResults {
			paths, how = interleave(g), ", sampled across the top-level entries"
		}
		text = fmt.Sprintf("%s\n\n(Showing %d of %d paths%s; %d omitted.%s)",
			strings.Join(paths[:t.GlobMaxResults], "\n"), t.GlobMaxResults, total, how, total-t.GlobMaxResults, g.saved)
	} else if total > 0 {
		text = strings.Join(g.Paths, "\n")
	}
	return text + skippedNote(g.skipped)
}

// interleave orders paths so that the top-level entries take turns.
func interleave(g globbed) []string {
	var rounds [][]string
	taken := map[string]int{}
	for _, path := range g.Paths {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, strings.TrimSuffix(g.Root, "/")+"/"), "/")
		round := taken[top]
		taken[top]++
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], path)
	}
	return slices.Concat(rounds...)
}
