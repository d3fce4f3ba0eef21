package shell

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/fs"
	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// EnvKey is the service that holds the DSH_ variables which commands get.
const EnvKey cordis.Key[*Env] = "shellEnv"

// Env holds the variables.
type Env struct{ variables cordis.Registry[variable] }

type variable struct {
	name  string
	value func(*agent.Agent) string
}

// storeOfLogs is a session store that keeps each log in a JSONL file. The sandbox
// lets an agent read its own.
type storeOfLogs interface{ Path(session.Header) string }

// EnvPlugin provides [EnvKey].
func EnvPlugin() plugin.Definition {
	type config struct {
		Home string `json:"dshHome,omitzero" doc:"what commands get as DSH_HOME, if not the home itself"`
	}
	return plugin.Define("shell-env", config{}, func(c *cordis.Context, config config) error {
		info := launch.Key.Use(c)
		env, home := new(Env), fs.Abs(info.Cwd, cmp.Or(config.Home, info.Home))
		return errors.Join(
			env.Register(c, "DSH_HOME", func(*agent.Agent) string { return home }),
			env.Register(c, "DSH_SHELL", func(*agent.Agent) string { return "1" }),
			env.Register(c, "DSH_SESSION_ID", func(a *agent.Agent) string {
				if a == nil {
					return ""
				}
				return a.ID()
			}),
			env.Register(c, "DSH_SESSION_JSONL", func(a *agent.Agent) string {
				store, _ := session.StoreKey.Get(c)
				if files, ok := store.(storeOfLogs); ok && a != nil {
					return files.Path(a.Session().Header())
				}
				return ""
			}),
			EnvKey.Provide(c, env),
		)
	}, launch.Key)
}

// Register adds a variable for all agents, as an effect of c. The agent that value
// gets may be nil, and an empty value leaves the variable unset.
func (e *Env) Register(c *cordis.Context, name string, value func(*agent.Agent) string) error {
	if rest, ok := strings.CutPrefix(name, "DSH_"); !ok || rest == "" || strings.Trim(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		return fmt.Errorf("shell variable %q must be DSH_ followed by capitals, digits and _", name)
	}
	return e.variables.Add(c.In(nil), "shell variable", name, variable{name, value})
}

// For returns the variables of an agent's command.
func (e *Env) For(a *agent.Agent) map[string]string {
	env := map[string]string{}
	for _, v := range e.variables.View(nil) {
		if value := v.value(a); value != "" {
			env[v.name] = value
		}
	}
	return env
}
