package chat

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/loader"
)

func (h *host) manager() (manage.Manager, *loader.Loader, error) {
	tree, err := apps.Need(h.c(), loader.Key)
	if err != nil {
		return manage.Manager{}, nil, err
	}
	return manage.Manager{Info: h.info.Load(), Options: tree.Options(), Live: h.c()}, tree, nil
}

// pickSettings lists the rows that have settings, the last first, since those are the user's own.
func (m *model) pickSettings() tea.Cmd {
	manager, tree, err := m.host.manager()
	if err != nil {
		return m.fail(err)
	}
	var options []option
	for _, row := range slices.Backward(tree.Rows()) {
		if fields := manager.Settings(row); len(fields) > 0 {
			var names []string
			for _, field := range fields {
				names = append(names, field.Label)
			}
			options = append(options, option{row.ID, draw.Join(names...), row.ID})
		}
	}
	return m.pick("Change the settings of a plugin", "No plugin has settings.", options, m.openSettings)
}

func (m *model) openSettings(id string) tea.Cmd {
	h, p := m.host, m.newPanel(id, "Settings", draw.PluginMark(id))
	p.reload = func() {
		manager, tree, err := h.manager()
		if err != nil {
			return // The form stays, and saving it says why.
		}
		if row, ok := manage.FindRow(tree.Rows(), id); ok {
			form := wire.Form{Fields: manager.Settings(row), Submit: wire.Button{Label: "Save", Action: "save"}}
			p.blocks = []wire.PanelBlock{{Form: &form}}
		}
	}
	p.submit = func(_ context.Context, _ wire.Button, typed map[string]string) (string, error) {
		manager, tree, err := h.manager()
		if err != nil {
			return "", err
		}
		if err := manager.Save(tree.Rows(), id, typed); err != nil {
			return "", err
		}
		return "Saved.", tree.Reload().Err
	}
	p.reload()
	m.panel = p
	return nil
}
