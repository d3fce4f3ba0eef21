package plugincli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

func listCommand(launcher apps.Launcher) *cobra.Command {
	var asJSON, installed bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Boot the profile and show the state of each row",
		Long: "Boot the profile and show each row's kind, state and hash, " +
			"the services that it waits for, and its last error.\nThe exit code is 1 if the profile could not run.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if installed {
				return withManager(launcher, listInstalled)(cmd, args)
			}
			return launcher.Inspect(cmd.Context(), func(c *cordis.Context, bootErr error) error {
				rows := loader.Key.Use(c).Rows()
				if asJSON {
					fmt.Fprintf(cmd.OutOrStdout(), "%s\n", jsonx.Pretty(jsonx.Must(rows)))
				} else if len(rows) > 0 {
					printRows(cmd.OutOrStdout(), rows)
				}
				return bootErr
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&installed, "installed", false, "show the lock file's plugins, with their versions and sources")
	return cmd
}

func listInstalled(cmd *cobra.Command, m manage.Manager, _ []string) error {
	records, err := m.Lock()
	if err != nil {
		return err
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd, records)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tVERSION\tPROFILE\tFILES\tSOURCE")
	for _, record := range records {
		files := "as locked"
		if !m.For(record.Profile).InPlace(record) {
			files = "changed"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			record.Name, cell(record.Version), cell(cmp.Or(record.Profile, "all")), files, cell(record.Source))
	}
	return table.Flush()
}

func cell(s string) string { return cmp.Or(text.Line(s, 300), "-") }

func printRows(w io.Writer, rows []loader.RowStatus) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "ROW\tKIND\tSTATE\tHASH\tWAITING FOR\tLAST ERROR")
	for _, row := range rows {
		waiting := strings.Join(row.Waiting, ",")
		fmt.Fprintf(table, "%s\t%s\t%s\t%.12s\t%s\t%s\n",
			cell(row.ID), row.Kind, row.State, cell(row.Hash), cell(waiting), cell(row.Error))
	}
}
