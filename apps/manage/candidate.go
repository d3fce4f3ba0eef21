package manage

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Candidate is a module that has described itself, and is not installed.
type Candidate struct {
	Name      string
	Hash      string
	Data      []byte
	Manifest  *abi.Manifest
	Wanted    []string // the grants that it asks for
	Held      []string // those that the rows of its name have now, in any profile
	Inherited []string // those of them that it cannot be installed without
	Unready   error    // why it refuses the config that it would get

	Rows    []string // the ids of the rows that it comes with
	Granted []string // what the user has accepted

	entry     string // what its bundle calls it
	extension string // of its file
}

// Examine runs a module with no grants, only to learn what it is. That leaves no trace in the home.
func (m Manager) Examine(name string, data []byte) (*Candidate, error) {
	c := &Candidate{Name: name, Data: data, Rows: []string{name}, extension: wasm.Extension(data)}
	return c, m.examine(c, nil)
}

// Identify is [Manager.Examine] under the name in the module's manifest. The name of the user's own
// file counts instead if it has rows or state already, and any file's if the manifest has none.
func (m Manager) Identify(fileName string, data []byte) (*Candidate, error) {
	return m.identify(fileName, true, data)
}

func (m Manager) identify(fileName string, isUsersFile bool, data []byte) (*Candidate, error) {
	first := loader.WithoutVersion(fileName)
	if !loader.IsName(first) {
		first = "plugin"
	}
	c, err := m.Examine(first, data)
	if c.Manifest == nil {
		return c, err
	}
	name := cmp.Or(m.Options.ClaimedName(c.Manifest.Name), loader.WithoutVersion(fileName))
	if name != fileName && isUsersFile && loader.IsName(fileName) && (m.Installed(fileName) || m.Options.InUse(fileName)) {
		name = fileName
	}
	if err := CheckName(m.Options, name); err != nil {
		return c, fmt.Errorf("%w (its manifest or --name can give it one)", err)
	}
	if name == first {
		return c, err
	}
	return m.Examine(name, data)
}

// examine takes the config that a bundle would give, for a plugin that has no row yet.
func (m Manager) examine(c *Candidate, config *compose.Value) error {
	c.Hash, c.Unready = wasm.Hash(c.Data), nil
	rows := m.rowsAnywhere(c.Name)
	if len(rows) > 0 && rows[0].Config != nil {
		config = rows[0].Config
	}
	plain, _ := config.WithoutExpressions().JSON(nil) // Expressions are tried in the rehearsal.
	c.Held = m.grantsOf(c.Name, rows)
	// Only the rows that come with the plugin are ours to change.
	c.Inherited = m.grantsOf(c.Name, slices.DeleteFunc(rows, func(row *compose.Row) bool {
		return row.Fallback || slices.Contains(c.Rows, row.ID)
	}))
	return c.stage(func(file string) error {
		host := m.Options.Host.Elsewhere(filepath.Dir(file))
		defer host.Close()
		return c.describe(host, file, plain)
	})
}

// stage calls use with a file that holds the module, and that no dsh watches.
func (c *Candidate) stage(use func(file string) error) error {
	dir, err := os.MkdirTemp("", "dsh-plugin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, c.Name+c.extension)
	if err := os.WriteFile(file, c.Data, 0o600); err != nil {
		return err
	}
	return use(file)
}

func (c *Candidate) describe(host *wasm.Host, file string, config json.RawMessage) error {
	module, err := host.Open(file)
	if err != nil {
		return err
	}
	version, err := host.Prepare(module, config, wasm.Policy{}, false)
	if version == nil {
		return err
	}
	if errors.As(err, new(wasm.ConfigError)) {
		c.Unready = err
	}
	c.Manifest, c.Wanted = version.Manifest, Wanted(c.Name, version.Manifest)
	if err := CheckGrants(c.Wanted); err != nil || c.Unready != nil {
		return err
	}
	if _, err := host.Prepare(module, config, wasm.Policy{Grants: c.Wanted}, false); err != nil {
		return fault.Code("PLUGIN_CANNOT_START").Errorf("%s cannot start: %w", c.Name, err)
	}
	return nil
}

// Wanted lists the grants that a manifest asks for when it is installed under this name.
func Wanted(name string, manifest *abi.Manifest) []string {
	installed := *manifest
	installed.Name = name // It may be installed under another.
	return bridge.Wanted(&installed)
}

// Adds puts each of the registrations in words, on one line, but for the grants that it wants.
func (c *Candidate) Adds() (lines []fault.Message) {
	for _, registration := range c.Manifest.Registrations {
		if registration.Method != string(wire.WantGrant) {
			lines = append(lines, describeRegistration(registration))
		}
	}
	return lines
}

func describeRegistration(registration abi.Registration) fault.Message {
	spec, _ := jsonx.Decode[struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	}](registration.Payload) // Not every payload has these.
	summary := text.Line(spec.Name, 200)
	if spec.Description != "" {
		summary += ": " + text.Line(spec.Description, 100)
	}
	switch registration.Method {
	case string(wire.RegisterTool):
		return fault.Code("ADDS_TOOL").Messagef("the tool %s", summary)
	case string(wire.RegisterCommand):
		return fault.Code("ADDS_COMMAND").Messagef("the command /%s", summary)
	case string(wire.AddSection):
		return fault.Code("ADDS_SECTION").Messagef("the section %s of the system prompt", summary)
	case string(wire.AddContext):
		return fault.Code("ADDS_CONTEXT").Messagef("the context %s for the model", summary)
	case string(wire.AddStatusItem):
		return fault.Code("ADDS_STATUS_ITEM").Messagef("the status item %s", summary)
	case string(wire.AddPanel):
		return fault.Code("ADDS_PANEL").Messagef("the panel %s", summary)
	case string(wire.AddAction):
		return fault.Code("ADDS_ACTION").Messagef("the action %s for its panels", summary)
	case string(wire.AddPage):
		return fault.Code("ADDS_PAGE").Messagef("the page %s in the browser app", summary)
	case string(wire.AddTheme):
		return fault.Code("ADDS_THEME").Messagef("the theme %s", summary)
	case string(wire.AddTimer):
		return fault.Code("ADDS_TIMER").Messagef("a timer")
	case string(wire.AddSchedule):
		return fault.Code("ADDS_SCHEDULE").Messagef("the schedule %s", summary)
	case string(wire.RunTask):
		return fault.Code("ADDS_TASK").Messagef("the long-lived task %s", summary)
	case string(wire.AddRoute):
		return fault.Code("ADDS_ROUTE").Messagef("an HTTP route")
	case string(wire.HandleApprovals):
		return fault.Code("ADDS_APPROVER").Messagef("a handler of requests for approval")
	case string(wire.ProvideModels):
		return fault.Code("ADDS_MODELS").Messagef("the model provider %s", summary)
	case string(wire.ProvideSearch):
		return fault.Code("ADDS_SEARCH").Messagef("the web search provider %s", summary)
	case string(wire.ProvideSubagents):
		return fault.Code("ADDS_SUBAGENTS").Messagef("the subagent provider %s", summary)
	case string(wire.ProvideCompaction):
		return fault.Code("ADDS_COMPACTION").Messagef("a compaction strategy")
	case string(wire.RegisterSkill):
		return fault.Code("ADDS_SKILL").Messagef("the skill %s", summary)
	case string(wire.RegisterJob):
		return fault.Code("ADDS_JOB").Messagef("a kind of background job")
	case string(wire.DriveGoals):
		return fault.Code("ADDS_DRIVER").Messagef("a driver of goals")
	case string(wire.Guard):
		return fault.Code("ADDS_GUARD").Messagef("a guard that can refuse tool calls")
	case string(wire.ProvideService):
		return fault.Code("ADDS_SERVICE").Messagef("a service for other plugins")
	case string(wire.ProvideMethod):
		return fault.Code("ADDS_METHOD").Messagef("the method %s of its service", summary)
	case string(wire.Listen):
		return fault.Code("ADDS_PEER_LISTENER").Messagef("a listener for a plugin's event: %s",
			cmp.Or(summary, text.Line(string(registration.Payload), 100)))
	}
	// The other registrations are named after their events.
	return fault.Code("ADDS_LISTENER").Messagef("a listener for the event %s", text.Line(registration.Method, 100))
}
