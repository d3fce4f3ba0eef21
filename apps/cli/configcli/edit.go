package configcli

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/loader"
)

const whichFile = `A change goes to cordis.patch.yml in the home, or with --profile to that profile's own. It keeps
the file's comments, and reaches a running dsh at once. It is refused if it would have no effect,
or would stop this row or another from starting.`

func setCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "set ROW KEY=VALUE...",
		Short: "Set keys of a row's config, and keep its other keys",
		Long: `Set keys of a row's config, and keep its other keys. Dots in KEY reach into mappings.
VALUE is a number, true, false, null to remove the key, a [list], a {mapping}, "quoted text",
or !!js and an expression. Anything else is text.

` + whichFile,
		Example: `  dsh config set tool-ralph maxRounds=20
  dsh config set system-prompt 'persona=Answer in French.' --profile headless
  dsh config set agent-default-model 'model=!!js process.env.MODEL'`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var changes []compose.Change
			for _, arg := range args[1:] {
				key, value, ok := strings.Cut(arg, "=")
				path := strings.Split("merge."+key, ".")
				if !ok || slices.Contains(path, "") {
					return fmt.Errorf("%q is not of the form KEY=VALUE, such as maxRounds=20", arg)
				}
				changes = append(changes, compose.Change{Path: path, Value: asYAML(value)})
			}
			return edit(cmd, launcher, compose.RowEdit{ID: args[0], Changes: changes})
		},
	}
}

// asYAML quotes text, in which YAML would take a colon or a # for syntax.
func asYAML(value string) string {
	if expression, ok := strings.CutPrefix(value, "!!js "); ok {
		return "!!js " + string(jsonx.Must(expression))
	}
	isMapping := strings.HasPrefix(value, "{") && !strings.HasPrefix(value, "{{")
	if json.Valid([]byte(value)) || strings.HasPrefix(value, "[") || isMapping {
		return value
	}
	return string(jsonx.Must(value))
}

func unsetCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:     "unset ROW KEY...",
		Short:   "Take back what dsh config set did to keys of a row",
		Long:    "Remove keys from the row's entries in your patch file.\n\n" + whichFile,
		Example: "  dsh config unset tool-ralph maxRounds",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var changes []compose.Change
			for _, key := range args[1:] {
				changes = append(changes, compose.Change{Path: strings.Split("merge."+key, ".")})
				changes = append(changes, compose.Change{Path: strings.Split("config."+key, ".")})
			}
			return edit(cmd, launcher, compose.RowEdit{ID: args[0], Changes: changes})
		},
	}
}

func switchCommand(launcher apps.Launcher, verb, state string, disabled bool) *cobra.Command {
	var replaced string
	cmd := &cobra.Command{
		Use:     verb + " ROW",
		Short:   "Switch a row " + state,
		Long:    "Switch a row, or a group of rows, " + state + ".\n\n" + whichFile,
		Example: "  dsh config " + verb + " tool-ralph",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			edits := []compose.RowEdit{switching(args[0], disabled)}
			if replaced != "" {
				edits = append(edits, switching(replaced, true))
			}
			return edit(cmd, launcher, edits...)
		},
	}
	if !disabled {
		cmd.Flags().StringVar(&replaced, "instead-of", "", "switch this `ROW` off in the same step")
	}
	return cmd
}

func switching(id string, disabled bool) compose.RowEdit {
	change := compose.Change{Path: []string{"disabled"}, Value: strconv.FormatBool(disabled)}
	return compose.RowEdit{ID: id, Changes: []compose.Change{change}}
}

// edit passes over what is wrong with other rows already, so that they can be mended one by one.
func edit(cmd *cobra.Command, launcher apps.Launcher, edits ...compose.RowEdit) error {
	info, options, err := launcher.Prepare()
	if err != nil {
		return err
	}
	defer options.Host.Close()
	layers, err := options.Profile.Read()
	if err != nil {
		return err
	}
	own, file := options.Profile.UserFiles()
	if cmd.Flags().Changed("profile") {
		file = own
	}
	at := slices.IndexFunc(layers.User, func(layer compose.Layer) bool { return layer.Label == file })
	var warnings []string
	checkRow := func(edited compose.Layer, id string) error {
		layers := layers
		layers.User = slices.Clone(layers.User)
		layers.User[at] = edited
		checked := loader.Check(options, layers)
		rows := checked.Tree.Find(func(row *compose.Row) bool { return row.ID == id })
		if len(rows) == 0 {
			return fmt.Errorf("profile %s has no row %q: dsh plugin list shows its rows", info.Profile, id)
		}
		warnings = checked.Tree.Warnings
		for _, later := range layers.User[at+1:] {
			if rows[0].Origin == later.Label {
				return fmt.Errorf("row %s would not exist yet: "+
					"it is inserted by the later layer %s, so change it there", id, later.Label)
			}
		}
		if off, _ := rows[0].Disabled.JSON(nil); string(off) == "true" {
			return checked.Err
		}
		inside := (&compose.Tree{Rows: rows}).All()
		return errors.Join(checked.Err, problems(checked, inside))
	}
	check := func(edited compose.Layer) error {
		m := manage.Manager{Info: info, Options: options}
		for _, row := range edits {
			if err := checkRow(edited, row.ID); err != nil {
				return err
			}
			if err := m.CheckChanges(layers, edited, row.ID, row.Changes); err != nil {
				return err
			}
		}
		return nil
	}
	if err := compose.EditRows(file, check, edits...); err != nil {
		return err
	}
	for _, warning := range warnings {
		slog.New(info.Stderr.(slog.Handler)).Warn(warning)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Saved %s.\n", file)
	return nil
}
