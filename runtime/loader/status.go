package loader

import (
	"cmp"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Disabled is the state of a row that is not mounted because it is switched off.
const Disabled cordis.State = "disabled"

// RowStatus describes a row as it is now.
type RowStatus struct {
	ID        string              `json:"id"`
	Name      string              `json:"name"`
	Kind      string              `json:"kind"` // native or wasm
	State     cordis.State        `json:"state"`
	Hash      string              `json:"hash,omitzero"` // of the module in service
	Path      string              `json:"path,omitzero"`
	Waiting   []string            `json:"waitingFor,omitempty"`
	Error     string              `json:"error,omitzero"` // the last, even if the row is active
	Origin    string              `json:"origin"`
	PatchedBy []string            `json:"patchedBy,omitempty"`
	Grants    []string            `json:"grants,omitempty"`
	Logs      []string            `json:"logs,omitempty"`
	Required  bool                `json:"-"` // a boot fails without it
	Err       error               `json:"-"` // what Error says
	Manifest  *abi.Manifest       `json:"-"`
	Effects   []cordis.EffectInfo `json:"-"`
	Row       *compose.Row        `json:"-"`

	// ConfigSchema is a guest's, even if it has refused its config and so has no Manifest.
	ConfigSchema []byte `json:"-"`
}

// Rows describes every row but the groups, in the order of the config.
func (l *Loader) Rows() []RowStatus {
	var rows []RowStatus
	for _, e := range l.snapshot() {
		row := RowStatus{ID: e.row.ID, Name: e.row.Plugin(), Kind: "wasm", State: Disabled, Hash: e.hash(),
			Origin: e.row.Origin, PatchedBy: e.row.PatchedBy, Row: e.row, Required: !e.optional}
		if _, native := l.options.FindNative(row.Name); native {
			row.Kind = "native"
		}
		if e.withheld == nil {
			row.Grants = l.options.grantsOf(e.row)
		}
		err := cmp.Or(e.err, e.passedOver, e.withheld)
		if e.err != nil {
			row.State = cordis.Failed
		} else if e.instance != nil {
			status := e.instance.Status()
			row.State, row.Waiting, row.Effects = status.State, status.Missing, e.instance.Effects()
			err = cmp.Or(status.Err, err)
		}
		if e.guest != nil && e.module != nil {
			var crash error
			row.Logs, crash = e.guest.Notes()
			row.Path, err = e.module.Path, cmp.Or(err, crash)
		}
		if err != nil {
			row.Err, row.Error = err, err.Error()
		}
		row.ConfigSchema = e.configSchema
		if e.version != nil {
			row.Manifest, row.ConfigSchema = e.version.Manifest, e.version.Manifest.Config
		}
		rows = append(rows, row)
	}
	return rows
}

// Config returns the config of a row of [Loader.Rows], with its expressions worked out in c.
func (l *Loader) Config(c *cordis.Context, row RowStatus) ([]byte, error) {
	return row.Row.Config.JSON(l.evaluator(c))
}
