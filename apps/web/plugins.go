package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxModuleBytes = 64 << 20
	maxEffects     = 200 // of one row; the loop's grow with the agents
	keptReloads    = 20
)

type pluginRow struct {
	loader.RowStatus
	Config  string   `json:"config"`
	Effects []effect `json:"effects"`
}

type effect struct {
	Label string `json:"label"`
	Depth int    `json:"depth"`
}

func (s *server) plugins() (rows []pluginRow) {
	tree, ok := loader.Key.Get(s.c())
	if !ok {
		return nil
	}
	for _, status := range tree.Rows() {
		// JSON is YAML, and stays so with expressions left as they were written.
		config, _ := status.Row.Config.JSON(func(source string, _ compose.Place) (json.RawMessage, error) {
			return append([]byte("!!js "), jsonx.Must(source)...), nil
		})
		rows = append(rows, pluginRow{status, string(jsonx.Pretty(config)), flatten(nil, status.Effects, 0)})
	}
	return rows
}

func flatten(list []effect, effects []cordis.EffectInfo, depth int) []effect {
	for _, e := range effects {
		if len(list) < maxEffects {
			list = flatten(append(list, effect{e.Label, depth}), e.Children, depth+1)
		}
	}
	return list
}

type reload struct {
	Time    int64    `json:"time"`
	Changes []string `json:"changes"`
	Error   string   `json:"error,omitzero"`
}

func (s *server) noteReload(report loader.Report) error {
	note := reload{Time: time.Now().UnixMilli(), Changes: report.Changes}
	if report.Err != nil {
		note.Error = report.Err.Error()
	} else if len(note.Changes) == 0 {
		return s.nudge("", true) // only some row's error has changed
	}
	s.reloadsMu.Lock()
	defer s.reloadsMu.Unlock()
	s.reloads = append(s.reloads[max(0, len(s.reloads)+1-keptReloads):], note)
	return s.nudge("", true)
}

func (s *server) recentReloads() []reload {
	s.reloadsMu.Lock()
	defer s.reloadsMu.Unlock()
	return slices.Clone(s.reloads)
}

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
		changes = append(changes, compose.Change{Path: []string{"config"}, Value: strings.TrimSpace(*e.Config)}, compose.Change{Path: []string{"merge"}})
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
			return fmt.Errorf("there is no row %.80q", edit.ID)
		case row.Name == name && row.State == loader.Disabled:
			return errors.New("this row serves the page")
		case edit.Disabled != nil && *edit.Disabled != (row.State == loader.Disabled):
			return fmt.Errorf("a group, or a later layer than %s, decides whether this row runs", file)
		case row.State == cordis.Failed:
			return errors.New(row.Error)
		}
		for _, row := range after {
			if was, _ := findRow(before, row.ID); row.State == cordis.Pending && was.State != cordis.Pending && !row.Row.Optional && !row.Row.Fallback {
				return fmt.Errorf("row %s would be left waiting for %s: disable it first, or enable what it needs", row.ID, strings.Join(row.Waiting, ", "))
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
		if err = check(before, tree.Rows()); err == nil {
			return nil
		}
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
	module, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxModuleBytes))
	var id string
	if err == nil {
		id, err = s.install(r.URL.Query().Get("name"), module)
	}
	reply(w, rowEdit{ID: id}, err)
}

// install puts a module in the home's plugin directory, and returns the id of its row.
func (s *server) install(fileName string, module []byte) (id string, err error) {
	if fileName != filepath.Base(fileName) || !strings.HasSuffix(fileName, ".wasm") || fileName[0] == '.' {
		return "", fmt.Errorf("%.80q is not the name of a .wasm file", fileName)
	}
	if !strings.HasPrefix(string(module[:min(4, len(module))]), "\x00asm") {
		return "", fmt.Errorf("%s is not a WebAssembly module", fileName)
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
			return fmt.Errorf("%s has the name of a built-in plugin: rename it", fileName)
		}
		// A new row that failed stays, since a grant or a config may be all that it lacks.
		row := after[at]
		if id = row.ID; row.State == cordis.Active && row.Hash != wasm.Hash(module) {
			return fmt.Errorf("the earlier version goes on serving: %s", row.Error)
		}
		return nil
	})
	return id, err
}

func (s *server) tools(context.Context, none) (list []llm.Tool, err error) {
	registry, err := apps.Need(s.c(), tools.Key)
	if err != nil {
		return nil, err
	}
	for _, tool := range registry.List(nil) {
		list = append(list, llm.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters})
	}
	return list, nil
}

type trial struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// trialKey marks the context of a call that no conversation shows.
type trialKey struct{}

// try calls a tool as a model would, in the same sandbox, for an agent that takes no turn.
func (s *server) try(ctx context.Context, in trial) (document, error) {
	registry, err := apps.Need(s.c(), tools.Key)
	if err != nil {
		return document{}, err
	}
	caller, err := s.start(agent.Spec{Header: session.Header{Origin: session.OriginToolCall}})
	if err != nil {
		return document{}, err
	}
	defer caller.Dispose()
	result := registry.Run(context.WithValue(ctx, trialKey{}, none{}), tools.NewCall(caller, "call", in.Name, in.Arguments))
	if code := fault.CodeOf(result.Err); code != fault.Unknown {
		return document{}, fmt.Errorf("%s: %w", string(code), result.Err)
	}
	return document{result.Text}, result.Err
}
