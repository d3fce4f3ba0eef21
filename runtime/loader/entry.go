package loader

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// entry is a row that is not a group, with what it inherits from its groups and
// what it resolved to. It does not change once a pass has published it.
type entry struct {
	row *compose.Row
	inherited
	isPolicy bool  // its grants let it forbid things
	err      error // why it cannot be mounted

	plugin   cordis.Plugin
	instance *cordis.Instance // nil if it is disabled or err is set

	// For a WASM plugin:
	guest       *wasm.Guest
	module      *wasm.Module
	version     *wasm.Version
	passedOver  error        // why it runs a module other than the one in its file
	withheld    error        // why it runs without the row's grants
	planned     *wasm.Module // module, unless swapErr is set
	swapErr     error        // why that one was not swapped in
	hasFallback bool         // an earlier or shipped module could take that one's place

	configSchema []byte // It is known even if the guest has refused its config.
}

// inherited is what a row has from its own fields and those of its groups.
type inherited struct {
	inject   []string
	realms   map[string]string
	disabled bool
	optional bool
}

// enter adds what a row, or a group around it, says.
func (in inherited) enter(row *compose.Row, evaluate compose.Evaluator) (inherited, error) {
	in.inject, in.optional = slices.Concat(in.inject, row.Inject), in.optional || row.Optional
	if len(row.Isolate) > 0 {
		outer := in.realms
		in.realms = map[string]string{}
		maps.Copy(in.realms, outer)
	}
	for service, realm := range row.Isolate {
		if label, shared := realm.(string); shared {
			in.realms[service] = "label " + label
		} else if realm == true {
			in.realms[service] = "row " + row.ID
		}
	}
	if in.disabled {
		return in, nil
	}
	truthy := func(source string, at compose.Place) (json.RawMessage, error) {
		return evaluate("!!("+source+"\n)", at)
	}
	disabled, err := row.Disabled.JSON(truthy)
	in.disabled = string(disabled) == "true"
	return in, err
}

func (e *entry) isRequiredPolicy() bool { return e.isPolicy && !e.optional && !e.disabled }

func (e *entry) hash() string {
	if e.module == nil {
		return ""
	}
	return e.module.Hash
}

func (e *entry) describe() string {
	if e.module == nil {
		return e.row.ID
	}
	return fmt.Sprintf("%s (%.12s)", e.row.ID, e.module.Hash)
}

// placedLike reports whether the two rows stand alike in the tree.
func (e *entry) placedLike(other *entry) bool {
	return e.row.Plugin() == other.row.Plugin() &&
		slices.Equal(e.inject, other.inject) &&
		maps.Equal(e.realms, other.realms)
}

// configuredLike reports whether the two rows say the same.
func (e *entry) configuredLike(other *entry) bool {
	return e.placedLike(other) && e.row.Config.Equal(other.row.Config) &&
		slices.Equal(e.row.Grants, other.row.Grants) && e.row.Limits == other.row.Limits
}

func (e *entry) sameAs(other *entry) bool { return e.configuredLike(other) && e.hash() == other.hash() }

// static reports whether the config can be worked out before the row's services exist.
func (e *entry) static() bool { return !e.row.Config.Mentions("ctx") }

// failure says why the row cannot run, or returns nil.
func (e *entry) failure() error {
	if e.instance == nil {
		return e.err
	}
	err := e.instance.Status().Err
	if err == nil || strings.Contains(err.Error(), e.row.ID+": ") { // A config's error is placed already.
		return err
	}
	return e.row.Place.Errorf("row %s failed: %w", e.row.ID, err)
}

// waiting says which services the row lacks, or returns nil.
func (e *entry) waiting() error {
	if e.instance == nil {
		return nil
	}
	if status := e.instance.Status(); status.State == cordis.Pending {
		return e.row.Place.Errorf("row %s is waiting for %s: enable a row that provides it, "+
			"or disable this one or mark it `optional: true`",
			e.row.ID, strings.Join(status.Missing, ", "))
	}
	return nil
}
