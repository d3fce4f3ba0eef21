package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const maxModuleBytes = 64 << 20

// rowEdit changes the fields that it has.
type rowEdit struct {
	ID       string    `json:"id"`
	Disabled *bool     `json:"disabled"`
	Config   *string   `json:"config"` // YAML; empty goes back to that of the layers below
	Grants   *[]string `json:"grants"`
}

func (e rowEdit) changes() (changes []compose.Change) {
	if e.Disabled != nil {
		changes = append(changes, compose.Change{Path: []string{"disabled"}, Value: fmt.Sprint(*e.Disabled)})
	}
	if e.Config != nil {
		changes = append(changes,
			compose.Change{Path: []string{"config"}, Value: strings.TrimSpace(*e.Config)},
			compose.Change{Path: []string{"merge"}},
		)
	}
	if e.Grants != nil {
		changes = append(changes, compose.Change{Path: []string{"grants"}, Value: string(jsonx.Must(*e.Grants))})
	}
	return changes
}

// patch edits the user's patch file. It takes back an edit with which dsh would not
// start again, since this page could then not be reached to mend it.
func (s *server) patch(_ context.Context, edit rowEdit) (none, error) {
	file := s.info().HomePath(compose.PatchFile)
	write := func() error { return compose.EditPatch(file, edit.ID, nil, edit.changes()...) }
	return none{}, s.attempt(file, write, func(before, after []loader.RowStatus) error {
		row, ok := findRow(after, edit.ID)
		switch {
		case !ok:
			return fault.Code("NO_SUCH_ROW").Errorf("there is no row %.80q", edit.ID)
		case row.Name == pluginName && row.State == loader.Disabled:
			return fault.Code("ROW_SERVES_PAGE").Errorf("this row serves the page")
		case edit.Disabled != nil && *edit.Disabled != (row.State == loader.Disabled):
			return fault.Code("ROW_OVERRIDDEN").Errorf(
				"a group, or a later layer than %s, decides whether this row runs", file)
		case row.State == cordis.Failed:
			return errors.New(row.Error)
		}
		for _, row := range after {
			was, _ := findRow(before, row.ID)
			required := !row.Row.Optional && !row.Row.Fallback
			if required && row.State == cordis.Pending && was.State != cordis.Pending {
				return fault.Code("ROW_LEFT_WAITING").Errorf(
					"row %s would be left waiting for %s: disable it first, or enable what it needs",
					row.ID, strings.Join(row.Waiting, ", "))
			}
		}
		return nil
	})
}

func findRow(rows []loader.RowStatus, id string) (loader.RowStatus, bool) {
	if at := slices.IndexFunc(rows, func(row loader.RowStatus) bool { return row.ID == id }); at >= 0 {
		return rows[at], true
	}
	return loader.RowStatus{}, false
}

// attempt changes a file and reloads. If the loader or check objects, it puts the file back.
func (s *server) attempt(file string, write func() error, check func(before, after []loader.RowStatus) error) error {
	tree, err := apps.Need(s.c(), loader.Key)
	if err != nil {
		return err
	}
	s.editing.Lock()
	defer s.editing.Unlock()
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	old, readErr := os.ReadFile(file)
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		return readErr
	}
	before := tree.Rows()
	if err := write(); err != nil {
		return err
	}
	if err = tree.Reload().Err; err == nil {
		err = check(before, tree.Rows())
	}
	if err == nil {
		return nil
	}
	defer tree.Reload()
	if readErr != nil {
		return errors.Join(err, os.Remove(file))
	}
	return errors.Join(err, save(file, old))
}

func save(file string, data []byte) error {
	dir := filepath.Dir(file)
	return errors.Join(os.MkdirAll(dir, 0o700), renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(dir)))
}

func (s *server) serveInstall(w http.ResponseWriter, r *http.Request) {
	module, err := readBody(w, r, maxModuleBytes)
	var id string
	if err == nil {
		id, err = s.install(r.URL.Query().Get("name"), module)
	}
	reply(w, rowEdit{ID: id}, err)
}

// install puts a module in the home's plugin directory, and returns the id of its row.
func (s *server) install(fileName string, module []byte) (id string, err error) {
	if fileName != filepath.Base(fileName) || !strings.HasSuffix(fileName, ".wasm") || fileName[0] == '.' {
		return "", fault.Code("BAD_MODULE_NAME").Errorf("%.80q is not the name of a .wasm file", fileName)
	}
	if !bytes.HasPrefix(module, []byte("\x00asm")) {
		return "", fault.Code("NOT_A_MODULE").Errorf("%s is not a WebAssembly module", fileName)
	}
	file := s.info().HomePath("plugins", fileName)
	err = s.attempt(file, func() error { return save(file, module) }, func(_, after []loader.RowStatus) error {
		at := slices.IndexFunc(after, func(row loader.RowStatus) bool {
			return row.Name == wasm.NameOf(file) && row.Kind == "wasm" || row.Path == file
		})
		if at < 0 {
			at = slices.IndexFunc(after, func(row loader.RowStatus) bool { return row.Origin == file })
		}
		if at < 0 {
			return fault.Code("BUILT_IN_NAME").Errorf("%s has the name of a built-in plugin: rename it", fileName)
		}
		// A new row that failed stays, since a grant or a config may be all that it lacks.
		row := after[at]
		id = row.ID
		if row.State == cordis.Active && row.Hash != wasm.Hash(module) {
			return fault.Code("EARLIER_VERSION_KEPT").Errorf("the earlier version goes on serving: %s", row.Error)
		}
		return nil
	})
	return id, err
}
