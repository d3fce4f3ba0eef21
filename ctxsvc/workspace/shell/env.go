package shell

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// EnvKey is the service that holds the variables which commands get beyond those of every program.
const EnvKey cordis.Key[*Env] = "shellEnv"

// Env holds the variables.
type Env struct {
	variables cordis.Registry[variable]
	allowed   func(*agent.Agent) map[string]string
}

type envConfig struct {
	Home  string   `json:"dshHome,omitzero" doc:"what commands get as DSH_HOME, if not the home itself"`
	Allow []string `json:"allow,omitzero" doc:"secret variables of your shell that commands get; * matches any text"`
}

type variable struct {
	name  string
	value func(*agent.Agent) string
}

// storeOfLogs is a session store that keeps each log in a JSONL file. The sandbox
// lets an agent read its own.
type storeOfLogs interface{ Path(session.Header) string }

// EnvPlugin provides [EnvKey].
func EnvPlugin() plugin.Definition {
	return plugin.Define("shell-env", envConfig{}, func(c *cordis.Context, config envConfig) error {
		info := launch.Key.Use(c)
		current := project.Bind(c, "shell-env", settings.Bind(c, "shell-env", config))
		env := &Env{allowed: func(a *agent.Agent) map[string]string {
			config, err := current(a)
			if err != nil {
				c.Logger().Warn("commands get no secret variables", "error", err)
				return nil
			}
			return config.allowed(info.Env)
		}}
		return errors.Join(
			env.Register(c, "DSH_HOME", func(a *agent.Agent) string {
				w := world.Of(c, a)
				return fs.Abs(w.Cwd, cmp.Or(config.Home, w.Home))
			}),
			env.Register(c, "DSH_SHELL", func(*agent.Agent) string { return "1" }),
			env.Register(c, "DSH_SESSION_ID", func(a *agent.Agent) string {
				if a == nil {
					return ""
				}
				return a.ID()
			}),
			env.Register(c, "DSH_SESSION_JSONL", func(a *agent.Agent) string {
				store, _ := session.StoreKey.Get(c)
				if files, ok := store.(storeOfLogs); ok && a != nil && a.Host() == "" {
					return files.Path(a.Session().Header())
				}
				return ""
			}),
			EnvKey.Provide(c, env),
		)
	}, launch.Key)
}

func (c envConfig) allowed(env *launch.Env) map[string]string {
	allowed := env.All(launch.FromProcess)
	maps.DeleteFunc(allowed, func(name, _ string) bool {
		return strings.HasPrefix(name, "DSH_") || !slices.ContainsFunc(c.Allow, func(pattern string) bool {
			matches, _ := path.Match(pattern, name) // A malformed pattern lets nothing through.
			return matches
		})
	})
	// A wide pattern must not bring back an editor, or the caches that the sandbox replaces.
	for name, value := range env.ForPrograms() {
		if allowed[name] == value {
			delete(allowed, name)
		}
	}
	return allowed
}

// Register adds a variable for all agents, as an effect of c. The agent that value
// gets may be nil, and an empty value leaves the variable unset.
func (e *Env) Register(c *cordis.Context, name string, value func(*agent.Agent) string) error {
	rest, ok := strings.CutPrefix(name, "DSH_")
	if !ok || rest == "" || strings.Trim(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		return fmt.Errorf("shell variable %q must be DSH_ followed by capitals, digits and _", name)
	}
	return e.variables.Add(c.In(nil), "shell variable", name, variable{name, value})
}

// For returns the variables of an agent's command.
func (e *Env) For(a *agent.Agent) map[string]string {
	env := map[string]string{}
	if a == nil || a.Host() == "" { // Secrets stay on this machine.
		maps.Copy(env, e.allowed(a))
	}
	for _, v := range e.variables.View(nil) {
		if value := v.value(a); value != "" {
			env[v.name] = value
		}
	}
	return env
}

// Unattended returns the variables that keep a command from waiting for a person in an
// editor, a pager or a password prompt.
func Unattended() map[string]string {
	env := map[string]string{
		"NO_COLOR": "1", "TERM": "dumb", "DEBIAN_FRONTEND": "noninteractive",
		// An empty GIT_ASKPASS also turns off core.askPass.
		"GIT_ASKPASS": "", "GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "GH_PROMPT_DISABLED": "1",
		"SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "never", "SUDO_ASKPASS": "false", "GPG_TTY": "",
		"PIP_NO_INPUT": "1", "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
	}
	// An editor that changes nothing lets an amend, a merge or a rebase keep the message it has.
	for _, tool := range []string{"", "GIT_", "GIT_SEQUENCE_", "GH_", "HG", "JJ_", "KUBE_", "SUDO_", "SVN_"} {
		env[tool+"EDITOR"] = "true"
	}
	env["VISUAL"] = "true"
	for _, tool := range []string{"", "GIT_", "GH_", "MAN", "AWS_", "PSQL_", "SYSTEMD_"} {
		env[tool+"PAGER"] = "cat"
	}
	return env
}
