// Package imagetool gives models read_image.
package imagetool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/picture"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const name = "read_image"

type args struct {
	FilePath string `json:"file_path" doc:"Absolute or relative."`
}

type seen struct {
	Path   string `json:"path"`
	Width  int    `json:"width" doc:"after any scaling"`
	Height int    `json:"height"`
	Note   string `json:"note,omitzero" doc:"the original size, if it was scaled"`
}

type reader struct {
	c        *cordis.Context
	models   *llm.Service
	registry *tools.Service
}

// Plugin registers the tool, and has read point to it.
func Plugin() plugin.Definition {
	return plugin.Simple("tool-read-image", func(c *cordis.Context) error {
		r := reader{c, llm.Key.Use(c), tools.Key.Use(c)}
		tool := tools.Define(tools.Tool{
			Name:        name,
			Description: "Look at a PNG, JPEG, GIF or WebP file.",
			Display:     wire.ToolDisplay{Kind: wire.ReadTool, Path: "file_path"},
			ReadOnly:    true,
			Concurrent:  tools.Always,
			Usable:      r.sees,
		}, r.read, render)
		if err := r.registry.Register(c, tool); err != nil {
			return err
		}
		return tools.Execute.On(c, r.redirect)
	}, llm.Key, tools.Key, fs.Key, sandbox.PolicyKey)
}

func (r reader) sees(a *agent.Agent) bool {
	route, err := r.models.Resolve(a.Selection())
	return err == nil && route.SeesImages
}

func (r reader) read(ctx context.Context, call *tools.Call, args args) (seen, error) {
	if call.Agent != nil && !r.sees(call.Agent) {
		return seen{}, tools.Denied.Errorf("this model cannot see images")
	}
	here, err := world.Require(r.c, call.Agent, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return seen{}, err
	}
	file, target, err := open(ctx, here, call.Agent, args.FilePath)
	if err != nil {
		return seen{}, err
	}
	defer file.Close()
	image, err := picture.Read(file)
	if err != nil {
		return seen{}, session.InvalidImage.Errorf("%s: %w", target.Path, err)
	}
	call.Images = []wire.ImageData{{Data: image.Data, Width: image.Width, Height: image.Height}}
	return seen{target.Path, image.Width, image.Height, image.Scaling()}, nil
}

func open(ctx context.Context, here world.World, a *agent.Agent, path string) (io.ReadCloser, fs.Target, error) {
	if guesser, ok := here.Files.(fs.Guesser); ok && a != nil {
		if target, ok := guesser.Guess(a.Cwd(), path); ok {
			if file, _, err := here.Files.Open(ctx, sandbox.Deferred(here.Policies).Resolve(a), target); err == nil {
				return file, target, nil
			}
		}
	}
	policy := here.Policies.Resolve(a)
	target, err := fs.Locate(ctx, here.Files, a, policy, path)
	if err != nil {
		return nil, target, err
	}
	file, _, err := here.Files.Open(ctx, policy, target)
	if errors.Is(err, fs.NotFound) {
		// The names of screenshots have spaces that only look like plain ones.
		err = fs.SuggestLookAlikes(ctx, here.Files, policy, fs.Cwd(a, policy), target, err)
	}
	return file, target, err
}

func render(_ args, s seen) string {
	return strings.TrimSpace(fmt.Sprintf("The image %s follows, at %dx%d pixels. %s", s.Path, s.Width, s.Height, s.Note))
}

// redirect says what to do with an image that a tool took for text.
func (r reader) redirect(ctx context.Context, call *tools.Call, next cordis.Next[tools.Output]) (tools.Output, error) {
	output, err := next(ctx)
	if !errors.Is(err, fs.NotText) {
		return output, err
	}
	given, _ := jsonx.Decode[args](call.Args) // Without a path there is nothing to add.
	extension := strings.ToLower(filepath.Ext(given.FilePath))
	if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, extension) {
		return output, err
	}
	if r.registry.CanUse(call.Agent, name) {
		return output, fmt.Errorf("%w. It is an image: look at it with %s", err, name)
	}
	return output, fmt.Errorf("%w. It is an image, which you cannot see", err)
}
