// Package mcpjson connects a session to the MCP servers in its project's .mcp.json.
package mcpjson

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const fileName = ".mcp.json"

type connector struct {
	c        *cordis.Context
	projects *project.Service
	agents   peragent.State[connections]
}

// connections are one agent's servers, from one version of the file.
type connections struct {
	digest string
	scope  *cordis.Scope
}

// Plugin reads the file, and keeps each agent's servers in step with what is trusted.
func Plugin() plugin.Definition {
	return plugin.Simple("project-mcp", func(c *cordis.Context) error {
		k := &connector{c: c, projects: project.Key.Use(c)}
		return errors.Join(
			k.projects.Register(c, project.Kind{Path: fileName, Parse: parse}),
			k.agents.Attach(c),
			project.Loaded.On(c, k.update),
		)
	}, project.Key, launch.Key)
}

func (k *connector) update(ctx context.Context, a *agent.Agent) error {
	file := k.projects.InForce(a).File(fileName)
	if file == nil {
		file = new(project.File)
	}
	own, unlock := k.agents.Lock(a)
	defer unlock()
	if own.digest == file.Digest {
		return nil
	}
	if own.scope != nil {
		own.scope.Dispose()
	}
	*own = connections{}
	scope, err := a.Context().NewScope("project MCP servers")
	if err != nil {
		return err
	}
	own.scope = scope
	if err := k.c.Tie(scope); err != nil {
		return err
	}
	wanted, _ := file.Value.(servers) // An empty or broken file has none.
	var connecting sync.WaitGroup
	for name, s := range wanted {
		connecting.Go(func() {
			err := k.connect(ctx, scope.Context().In(a.Context().Scope()), a, s, name)
			if err != nil && ctx.Err() == nil {
				k.projects.Tell(a, fmt.Sprintf("%s: server %q is left out: %v", fileName, name, err))
			}
		})
	}
	connecting.Wait()
	if ctx.Err() != nil {
		own.digest = "interrupted" // It matches no file, so the next turn starts over.
		return context.Cause(ctx)
	}
	own.digest = file.Digest
	return nil
}

func (k *connector) connect(ctx context.Context, c *cordis.Context, a *agent.Agent, s server, name string) error {
	setup := k.projects.InForce(a)
	if setup.Host != "" { // A server would run on this machine, or be sent its secrets.
		return errors.New("a project on another machine cannot start servers: add it to your own config")
	}
	config, err := s.config(name, setup.Root, launch.Key.Use(k.c).Env)
	if err != nil {
		return err
	}
	if _, taken := mcp.ConfigKey(config.ServerName).Get(k.c); taken {
		return errors.New("you have a server of your own by that name")
	}
	// A lost server is started again, outside the sandbox, and the agent may have edited its script by then.
	config.BeforeConnect = func(ctx context.Context) error {
		return k.projects.CheckPrograms(ctx, a, setup.File(fileName), s.programs())
	}
	return mcp.Mount(ctx, c, config)
}
