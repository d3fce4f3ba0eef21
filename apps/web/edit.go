package web

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

const maxModuleBytes = 64 << 20

func (s *server) manager() (manage.Manager, error) {
	tree, err := apps.Need(s.c(), loader.Key)
	if err != nil {
		return manage.Manager{}, err
	}
	return manage.Manager{Info: s.info(), Options: tree.Options(), Live: s.c()}, nil
}

// change makes one change to the user's files at a time, and returns once it is in force.
func (s *server) change(write func(manage.Manager) error) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	tree, err := apps.Need(s.c(), loader.Key)
	if err != nil {
		return err
	}
	if err := write(manage.Manager{Info: s.info(), Options: tree.Options(), Live: s.c()}); err != nil {
		return err
	}
	return tree.Reload().Err
}

type patched struct {
	Disabled bool `json:"disabled"` // because it needs a grant that was revoked
}

func (s *server) patch(_ context.Context, edit manage.Edit) (out patched, err error) {
	if edit.ID == s.c().Instance().Name() && edit.Disabled != nil && *edit.Disabled {
		return out, fault.Code("ROW_SERVES_PAGE").Errorf("this row serves the page")
	}
	err = s.change(func(m manage.Manager) (err error) {
		out.Disabled, err = m.Apply(edit)
		return err
	})
	return out, err
}

type removing struct {
	Name string `json:"name"`
}

func (s *server) uninstall(_ context.Context, in removing) (none, error) {
	return none{}, s.change(func(m manage.Manager) error {
		_, _, err := m.Holding(in.Name).Remove(in.Name)
		return err
	})
}

// installation has the id of the module's row, or else what the person must decide first.
type installation struct {
	ID    string `json:"id,omitzero"`
	Offer *offer `json:"offer,omitzero"`
}

type offer struct {
	Name      string          `json:"name"`
	Replaces  bool            `json:"replaces"`
	Adds      []fault.Message `json:"adds"`
	Grants    []grant         `json:"grants"`
	Withdrawn []string        `json:"withdrawn"` // what the old module had, and this one is not offered
}

// serveInstall takes a module as the body. The query has its file's name and, once they
// are decided, its grants as a JSON list.
func (s *server) serveInstall(w http.ResponseWriter, r *http.Request) {
	module, err := readBody(w, r, maxModuleBytes)
	var out installation
	if err == nil {
		err = s.change(func(m manage.Manager) (err error) {
			out, err = install(m, r.URL.Query(), module)
			return err
		})
	}
	reply(w, out, err)
}

func install(m manage.Manager, query url.Values, module []byte) (out installation, err error) {
	fileName := query.Get("name")
	name, ok := strings.CutSuffix(fileName, ".wasm")
	if !ok {
		return out, fault.Code("BAD_MODULE_NAME").Errorf("%.80q is not the name of a .wasm file", fileName)
	}
	if !bytes.HasPrefix(module, []byte("\x00asm")) {
		return out, fault.Code("NOT_A_MODULE").Errorf("%s is not a WebAssembly module", fileName)
	}
	c, err := m.Identify(name, module)
	if err != nil {
		return out, fault.Code("PLUGIN_NOT_LOADABLE").Errorf("%s was not installed: %w", fileName, err)
	}
	p, m := manage.Uploaded(fileName, c), m.Holding(c.Name)
	if err := m.Check(p); err != nil {
		return out, err
	}
	if query.Has("grants") {
		if c.Granted, err = jsonx.Decode[[]string]([]byte(query.Get("grants"))); err != nil {
			return out, err
		}
	} else if len(c.Wanted)+len(c.Held) > 0 {
		offered := manage.Union(c.Wanted, c.Inherited)
		out.Offer = &offer{
			Name:      c.Name,
			Replaces:  m.Installed(c.Name) || m.Options.FindShipped(c.Name).Module != nil,
			Adds:      c.Adds(),
			Grants:    explain(offered, nil, c.Inherited),
			Withdrawn: manage.Without(c.Held, offered),
		}
		return out, nil
	}
	rows, err := m.Install(p)
	if len(rows) > 0 {
		out.ID = rows[0].ID
	}
	return out, err
}

// grant is one that a plugin has or asks for.
type grant struct {
	Name    string        `json:"name"`
	Meaning fault.Message `json:"meaning"`
	Held    bool          `json:"held"`
	Fixed   bool          `json:"fixed"` // It comes with the plugin's name, so it cannot be declined.
}

func explain(names, held, fixed []string) (grants []grant) {
	for _, name := range names {
		meaning, err := bridge.DescribeGrant(name)
		if err != nil {
			meaning = fault.Code("NOT_A_GRANT").Messagef("do nothing, since there is no such grant")
		}
		grants = append(grants, grant{name, meaning, slices.Contains(held, name), slices.Contains(fixed, name)})
	}
	return grants
}
