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

	comments []compose.Change // those of a form's fields, which Config has lost
}

// edit is an [Edit] that has been worked out against the row as it stands.
type edit struct {
	Edit
	file    string // the patch file that it goes to
	keys    []changedKey
	changes []compose.Change
	revokes bool
}

// changedKey is a key of a config that an edit sets or removes.
type changedKey struct {
	path    []string
	removed bool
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
	before, err := m.baseline(layers)
	if err != nil {
		return false, err
	}
	row, ok := FindRow(before.rows, wanted.ID)
	if !ok {
		return false, noSuchRow(wanted.ID)
	}
	m = m.Holding(row.Name)
	e, err := m.workOut(wanted, row)
	if err != nil {
		return false, err
	}
	check := func(edited compose.Layer) error {
		layers.User[layerAt(layers, e.file)] = edited
		err = m.rehearseEdit(e, before, layers)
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
	if saveErr == nil && wanted.Grants != nil {
		return false, m.lockGrants(row, *wanted.Grants)
	}
	return false, saveErr
}

// CheckChanges judges, as [Manager.Apply] does, changes to a row's entry that turn a layer into edited.
func (m Manager) CheckChanges(layers compose.Layers, edited compose.Layer, id string, changes []compose.Change) error {
	before, err := m.baseline(layers)
	if err != nil {
		return nil //nolint:nilerr // Layers that do not compose cannot get worse, and this may be what mends them.
	}
	if _, ok := FindRow(before.rows, id); !ok {
		id = "" // It is a group, which has no state of its own.
	}
	e := edit{Edit: Edit{ID: id}, file: edited.Label}
	for _, change := range changes {
		if change.Path[0] == "disabled" {
			e.Disabled = new(change.Value == "true")
		} else if change.Value != "" {
			e.keys = append(e.keys, changedKey{change.Path[1:], change.Value == "null"})
		}
	}
	layers.User = slices.Clone(layers.User)
	layers.User[layerAt(layers, edited.Label)] = edited
	return m.rehearseEdit(e, before, layers)
}

func layerAt(layers compose.Layers, file string) int {
	return slices.IndexFunc(layers.User, func(layer compose.Layer) bool { return layer.Label == file })
}

// baseline is how things stand before an edit.
type baseline struct {
	rows       []loader.RowStatus
	storeFiles []string
}

func (m Manager) baseline(layers compose.Layers) (b baseline, err error) {
	err = m.Rehearse(loader.Draft{Layers: layers}, func(c *cordis.Context, rows []loader.RowStatus) error {
		store, _ := session.StoreKey.Get(c)
		b = baseline{rows, filesOf(store)}
		return nil
	})
	return b, err
}

func (m Manager) rehearseEdit(e edit, before baseline, layers compose.Layers) error {
	var later []string
	for _, layer := range layers.User[layerAt(layers, e.file)+1:] {
		later = append(later, layer.Label)
	}
	return m.Rehearse(loader.Draft{Layers: layers}, func(c *cordis.Context, after []loader.RowStatus) error {
		if e.ID != "" {
			if err := judgeRow(c, e, after, later); err != nil {
				return err
			}
		}
		if err := harm(before.rows, after); err != nil {
			return err
		}
		return checkStore(c, before.storeFiles)
	})
}

func noSuchRow(id string) error { return fault.Code("NO_SUCH_ROW").Errorf("there is no row %.80q", id) }

func (m Manager) workOut(wanted Edit, row loader.RowStatus) (e edit, err error) {
	e.Edit, e.file = wanted, m.patchFile()
	if e.Disabled != nil {
		e.changes = []compose.Change{{Path: []string{"disabled"}, Value: strconv.FormatBool(*e.Disabled)}}
	}
	if e.Config != nil && strings.TrimSpace(*e.Config) == "" {
		e.changes = append(e.changes, compose.Change{Path: []string{"config"}}, compose.Change{Path: []string{"merge"}})
	} else if e.Config != nil {
		if e.Shown == nil {
			e.Shown = new(row.Row.Config.YAML())
		}
		differences, err := compose.Diff(*e.Shown, *e.Config)
		if err != nil {
			return e, err
		}
		for _, d := range differences {
			if err := checkNoneHidden(d); err != nil {
				return e, err
			}
			e.keys = append(e.keys, changedKey{d.Path, d.Value == nil})
		}
		e.changes = append(e.changes, compose.Changes(m.patchFile(), row.Row, differences)...)
		e.changes = slices.Concat(e.changes, compose.Comments(nil, *e.Config), e.comments)
	}
	if e.Grants == nil {
		return e, nil
	}
	if err := CheckGrants(*e.Grants); err != nil {
		return e, err
	}
	if errors.Is(row.Err, loader.Stranger) && len(*e.Grants) > 0 {
		return e, row.Err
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

// judgeRow says why an edit would not take effect. The later files are the layers above its own.
func judgeRow(c *cordis.Context, e edit, after []loader.RowStatus, later []string) error {
	row, ok := FindRow(after, e.ID)
	switch {
	case !ok:
		return noSuchRow(e.ID)
	case e.Disabled != nil && *e.Disabled != (row.State == loader.Disabled):
		return fault.Code("ROW_OVERRIDDEN").Errorf(
			"a group, or a later layer than %s, decides whether this row runs", e.file)
	case e.Grants != nil && !slices.Equal(Union(row.Grants), Union(*e.Grants)):
		return overridden("grants", row.Row.PlaceOf("grants").File)
	case e.revokes && errors.Is(row.Err, wasm.Denied):
		return errNeedsRevoked
	case row.State == cordis.Failed:
		return row.Err
	}
	for _, k := range e.keys {
		if err := checkTakesEffect(c, row, k, later); err != nil {
			return err
		}
	}
	return nil
}

func checkTakesEffect(c *cordis.Context, row loader.RowStatus, k changedKey, later []string) error {
	key := strings.Join(k.path, ".")
	if now := row.Row.Config.At(k.path...); now != nil && slices.Contains(later, now.File) {
		return overridden(key, now.File)
	}
	if service, ok := settings.Key.Get(c); ok && !k.removed && service.Overrides(row.ID, k.path) {
		return overridden(key, service.Path())
	}
	return nil
}

func overridden(key, file string) error {
	return fault.Code("VALUE_OVERRIDDEN").Errorf("%s is also set in %s, which wins: change it there", key, file)
}

// checkStore opens a rehearsal's session store if it is not the one in use, since a store starts without doing so.
func checkStore(c *cordis.Context, inUse []string) error {
	store, ok := session.StoreKey.Get(c)
	if !ok || slices.Equal(inUse, filesOf(store)) {
		return nil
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
