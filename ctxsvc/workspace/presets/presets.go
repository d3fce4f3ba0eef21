// Package presets names pairs of a sandbox mode and an approval policy, and lets
// a person switch between them with /permission.
package presets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Key is the service.
const Key cordis.Key[*Service] = "permissionPresets"

// Selected records the choice of a preset. The settings that it changes follow it.
const Selected session.Type[Selection] = "permission/preset"

// Custom stands for settings that match no preset. It cannot be selected.
const Custom = "custom"

// Selection is the name of a preset.
type Selection struct {
	Preset string `json:"preset"`
}

// Preset is a pair of settings.
type Preset struct {
	Sandbox     sandbox.Mode    `json:"sandbox" enum:"read-only,workspace-write,danger-full-access"`
	Approval    approval.Policy `json:"approval" enum:"ask,never"`
	Name        string          `json:"name,omitzero"` // Name is for display.
	Description string          `json:"description,omitzero"`
}

type config struct {
	Presets       map[string]Preset `json:"presets,omitzero" doc:"names, each with a sandbox and an approval; by default one for each sandbox mode"`
	DefaultPreset string            `json:"defaultPreset,omitzero" doc:"the preset of new sessions; by default what the sandbox-policy and approval rows amount to"`
}

func (c config) table() map[string]Preset {
	if c.Presets != nil {
		return c.Presets
	}
	return map[string]Preset{
		string(sandbox.ReadOnly):       {Sandbox: sandbox.ReadOnly, Approval: approval.Ask},
		string(sandbox.WorkspaceWrite): {Sandbox: sandbox.WorkspaceWrite, Approval: approval.Ask},
		string(sandbox.FullAccess):     {Sandbox: sandbox.FullAccess, Approval: approval.Never},
	}
}

func (c config) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(c.Presets)) {
		var problem string
		switch preset := c.Presets[name]; {
		case name == Custom:
			problem = "is a reserved name"
		case !preset.Sandbox.WiderThan(""):
			problem = "needs a sandbox of read-only, workspace-write or danger-full-access"
		case preset.Approval != approval.Ask && preset.Approval != approval.Never:
			problem = "needs an approval of ask or never"
		default:
			continue
		}
		return schema.Violations{{Path: schema.Path{"presets", name}, Problem: problem}}
	}
	if _, ok := c.table()[c.DefaultPreset]; !ok && c.DefaultPreset != "" {
		return schema.Violations{{Path: schema.Path{"defaultPreset"}, Problem: "must be one of " + names(c.table())}}
	}
	return nil
}

func names(table map[string]Preset) string {
	return strings.Join(slices.Sorted(maps.Keys(table)), ", ")
}

// Service reads and sets the presets of sessions.
type Service struct {
	config    func() (config, error)
	c         *cordis.Context
	approvals *approval.Service
	info      *launch.Info
	started   time.Time // It is that of the program, and so outlasts a reload.
}

// Plugin provides [Key] and /permission.
func Plugin() plugin.Definition {
	started := time.Now()
	return plugin.Define("permission-presets", config{}, func(c *cordis.Context, base config) error {
		if !shell.Key.Use(c).Confines() {
			return errors.New("permission presets need a shell that confines commands: use bash-sandbox, " +
				"or disable this row")
		}
		s := &Service{settings.Bind(c, "permission", base), c, approval.Key.Use(c), launch.Key.Use(c), started}
		command := commands.Command{
			Name:        "permission",
			Usage:       "[preset | remove NUMBER]",
			Description: "Show or change what this session may do",
			Run:         s.command,
		}
		return errors.Join(agent.Created.On(c, s.pin), commands.Key.Use(c).Register(c, command), Key.Provide(c, s))
	}, shell.Key, sandbox.PolicyKey, approval.Key, commands.Key, launch.Key)
}

// List returns the presets, by name.
func (s *Service) List() map[string]Preset {
	config, _ := s.config() // A bad section is reported when a session starts.
	return maps.Clone(config.table())
}

func (s *Service) effective(a *agent.Agent) Preset {
	// A world without policies lets no tool change anything.
	preset := Preset{Sandbox: sandbox.ReadOnly, Approval: s.approvals.Policy(a)}
	if policies := world.Of(s.c, a).Policies; policies != nil {
		preset.Sandbox = policies.Mode(a)
	}
	return preset
}

func (p Preset) matches(other Preset) bool {
	return p.Sandbox == other.Sandbox && p.Approval == other.Approval
}

// Current returns the name of the preset that a session's settings amount to, or [Custom].
func (s *Service) Current(a *agent.Agent) string {
	effective, table := s.effective(a), s.List()
	last, _ := Selected.Last(a.Session())
	for _, name := range append([]string{last.Preset}, slices.Sorted(maps.Keys(table))...) {
		if table[name].matches(effective) {
			return name
		}
	}
	return Custom
}

// Select gives a top-level session the settings of a preset, from its next call on.
func (s *Service) Select(a *agent.Agent, name string) error {
	preset, ok := s.List()[name]
	if !ok {
		return fmt.Errorf("there is no permission preset %.80q (available: %s)", name, names(s.List()))
	} else if a.Owner() != nil {
		return errors.New("a subagent's permissions are fixed when it starts")
	}
	if err := a.Session().Update(func(tx *session.Tx) error { return record(tx, name, preset) }); err != nil {
		return err
	}
	return a.Session().Flush() // A fork or a resume must not find the rights that were just taken away.
}

// record logs a selection and the settings that it changes.
func record(tx *session.Tx, name string, preset Preset) (err error) {
	if name != Custom {
		_, err = Selected.Add(tx, Selection{name})
	}
	if last, _ := sandbox.ModeSet.LastIn(tx); err == nil && last.Mode != preset.Sandbox {
		_, err = sandbox.ModeSet.Add(tx, sandbox.ModeChange{Mode: preset.Sandbox})
	}
	if last, _ := approval.PolicySet.LastIn(tx); err == nil && last.Policy != preset.Approval {
		_, err = approval.PolicySet.Add(tx, approval.PolicyChange{Policy: preset.Approval})
	}
	return err
}

// pin logs a new session's settings, so that no later default can change them.
func (s *Service) pin(a *agent.Agent) error {
	pinned := func(tx *session.Tx) bool {
		return len(tx.Seqs(string(sandbox.ModeSet)))+len(tx.Seqs(string(approval.PolicySet))) > 0
	}
	var done bool
	a.Session().View(func(tx *session.Tx) { done = pinned(tx) })
	if a.Owner() != nil {
		return nil
	}
	if done {
		return s.override(a)
	}
	config, err := s.config()
	if err != nil {
		return err
	}
	name, effective := cmp.Or(s.info.Permission, config.DefaultPreset, s.Current(a)), s.effective(a)
	preset := cmp.Or(config.table()[name], effective)
	write := func(session.Appending) error {
		return a.Session().Update(func(tx *session.Tx) error {
			if pinned(tx) {
				return nil
			}
			return record(tx, name, preset)
		})
	}
	// Then it can wait for the first event, and an unused session is never stored.
	if preset.matches(effective) {
		return session.Appended.On(a.Context(), write, cordis.Once)
	}
	return write(session.Appending{})
}

// override gives a resumed session the preset of the command line, unless one was chosen during this run.
func (s *Service) override(a *agent.Agent) error {
	if s.info.Permission == "" || !s.info.PermissionOnResume {
		return nil
	}
	var chosen bool
	a.Session().View(func(tx *session.Tx) {
		seqs := tx.Seqs(string(Selected))
		chosen = len(seqs) > 0 && tx.Events()[seqs[len(seqs)-1]].Time >= s.started.UnixMilli()
	})
	if chosen || s.Current(a) == s.info.Permission {
		return nil
	}
	return s.Select(a, s.info.Permission)
}
