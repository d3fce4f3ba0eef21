package manage

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Edit changes the parts of a row that it has.
type Edit struct {
	ID       string    `json:"id"`
	Disabled *bool     `json:"disabled"`
	Config   *string   `json:"config"` // YAML; empty goes back to that of the layers below
	Shown    *string   `json:"shown"`  // the text that Config was edited from; by default, the config as it is now
	Grants   *[]string `json:"grants"` // all that the row is to have
}

// edit is an [Edit] that has been worked out against the row as it stands.
type edit struct {
	Edit
	differences []compose.Difference
	changes     []compose.Change
	revokes     bool
}

// errNeedsRevoked is how a rehearsal says that the row cannot start without a grant that is being revoked.
var errNeedsRevoked = errors.New("the row needs a revoked grant")

// Apply saves an edit in the home's patch file, unless it would not take effect or would break a
// row. A grant can always be revoked: if the plugin cannot start without it, the row is disabled too.
func (m Manager) Apply(wanted Edit) (disabled bool, err error) {
	layers, err := m.Options.Profile.Read()
	if err != nil {
		return false, err
	}
	before, err := m.outcome(loader.Draft{Layers: layers})
	if err != nil {
		return false, err
	}
	row, ok := FindRow(before, wanted.ID)
	if !ok {
		return false, noSuchRow(wanted.ID)
	}
	e, err := m.workOut(wanted, row)
	if err != nil {
		return false, err
	}
	at := slices.IndexFunc(layers.User, func(layer compose.Layer) bool { return layer.Label == m.patchFile() })
	check := func(edited compose.Layer) error {
		layers.User[at] = edited
		err = m.Rehearse(loader.Draft{Layers: layers}, func(c *cordis.Context, after []loader.RowStatus) error {
			return m.judge(c, e, before, after)
		})
		return err
	}
	saveErr := compose.EditPatch(m.patchFile(), wanted.ID, check, e.changes...)
	switch {
	case errors.Is(err, errNeedsRevoked):
		wanted.Disabled = new(true)
		_, err = m.Apply(wanted)
		return err == nil, err
	case err != nil:
		return false, err
	}
	return false, saveErr
}

func noSuchRow(id string) error { return fault.Code("NO_SUCH_ROW").Errorf("there is no row %.80q", id) }

func (m Manager) workOut(wanted Edit, row loader.RowStatus) (e edit, err error) {
	e.Edit = wanted
	if e.Disabled != nil {
		e.changes = []compose.Change{{Path: []string{"disabled"}, Value: strconv.FormatBool(*e.Disabled)}}
	}
	if e.Config != nil && strings.TrimSpace(*e.Config) == "" {
		e.changes = append(e.changes, compose.Change{Path: []string{"config"}}, compose.Change{Path: []string{"merge"}})
	} else if e.Config != nil {
		if e.Shown == nil {
			e.Shown = new(row.Row.Config.YAML())
		}
		if e.differences, err = compose.Diff(*e.Shown, *e.Config); err != nil {
			return e, err
		}
		e.changes = append(e.changes, compose.Changes(m.patchFile(), row.Row, e.differences)...)
	}
	if e.Grants == nil {
		return e, nil
	}
	if err := CheckGrants(*e.Grants); err != nil {
		return e, err
	}
	shipped := m.Options.FindShipped(row.Name).Grants
	if kept := Without(shipped, *e.Grants); len(kept) > 0 {
		return e, fault.Code("GRANT_SHIPPED").Errorf("%s is part of the shipped plugin %s, and cannot be revoked: "+
			"disable the row instead", strings.Join(kept, ", "), row.Name)
	}
	e.revokes = len(Without(row.Grants, *e.Grants)) > 0
	e.changes = append(e.changes, grantsChange(Union(Without(*e.Grants, shipped))))
	return e, nil
}

// judge looks at the rehearsal of an edit.
func (m Manager) judge(c *cordis.Context, e edit, before, after []loader.RowStatus) error {
	row, ok := FindRow(after, e.ID)
	switch {
	case !ok:
		return noSuchRow(e.ID)
	case e.Disabled != nil && *e.Disabled != (row.State == loader.Disabled):
		return fault.Code("ROW_OVERRIDDEN").Errorf(
			"a group, or a later layer than %s, decides whether this row runs", m.patchFile())
	case e.Grants != nil && !slices.Equal(Union(row.Grants), Union(*e.Grants)):
		return overridden("grants", row.Row.PlaceOf("grants").File)
	case e.revokes && errors.Is(row.Err, wasm.Denied):
		return errNeedsRevoked
	case row.State == cordis.Failed:
		return row.Err
	}
	if err := harm(before, after); err != nil {
		return err
	}
	for _, d := range e.differences {
		if err := m.checkTakesEffect(c, row, d); err != nil {
			return err
		}
	}
	return m.checkStore(c)
}

func (m Manager) checkTakesEffect(c *cordis.Context, row loader.RowStatus, d compose.Difference) error {
	key := strings.Join(d.Path, ".")
	if now := row.Row.Config.At(d.Path...); now != nil && slices.Contains(m.Options.Profile.Patches, now.File) {
		return overridden(key, now.File)
	}
	if service, ok := settings.Key.Get(c); ok && d.Value != nil && service.Overrides(row.ID, d.Path) {
		return overridden(key, service.Path())
	}
	return nil
}

func overridden(key, file string) error {
	return fault.Code("VALUE_OVERRIDDEN").Errorf("%s is also set in %s, which wins: change it there", key, file)
}

// checkStore opens a rehearsal's session store if it is not the one in use, since a store starts without doing so.
func (m Manager) checkStore(c *cordis.Context) error {
	store, ok := session.StoreKey.Get(c)
	if !ok {
		return nil
	}
	if m.Live != nil {
		if current, ok := session.StoreKey.Get(m.Live); ok && slices.Equal(filesOf(current), filesOf(store)) {
			return nil
		}
	}
	writer, err := store.Acquire(session.NewID())
	if err == nil {
		err = writer.Close()
	}
	if err == nil {
		_, err = store.List(session.Query{Limit: 1})
	}
	return err
}

func filesOf(store session.Store) []string {
	if inFiles, ok := store.(interface{ Files() []string }); ok {
		return inFiles.Files()
	}
	return nil
}
