// Package modelscli is dsh models, which lists the models that the user's keys reach.
package modelscli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const discoveryLimit = 20 * time.Second

type entry struct {
	Provider string `json:"provider"`
	llm.Model
}

// Command returns dsh models.
func Command(launcher apps.Launcher) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "models [PROVIDER]",
		Short: "List the models that your keys reach, with their windows and prices",
		Long: "List the models of each provider whose key is set, from your settings and the built-in catalogue.\n" +
			"With a PROVIDER of the row llm-openai, ask its server instead.",
		Example: "  dsh models\n  dsh models ollama",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return launcher.Boot(cmd.Context(), func(c *cordis.Context) error {
				entries, err := find(c, cmd, args)
				if err != nil {
					return apps.Explain(err)
				}
				if asJSON {
					return terminal.Print(cmd.OutOrStdout(), string(jsonx.Pretty(jsonx.Must(entries))))
				}
				return printTable(cmd.OutOrStdout(), entries)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the models as JSON")
	return command
}

func find(c *cordis.Context, cmd *cobra.Command, args []string) ([]entry, error) {
	service, err := apps.Need(c, llm.Key)
	if err != nil {
		return nil, err
	}
	if len(args) == 1 {
		return discover(cmd.Context(), service, args[0])
	}
	entries := []entry{}
	var unready, unlisted []string
	for _, adapter := range service.Adapters() {
		if check(service, adapter.Provider) != nil {
			unready = append(unready, adapter.Provider)
			continue
		}
		own := listed(service, adapter)
		if len(own) == 0 {
			unlisted = append(unlisted, adapter.Provider)
		}
		entries = append(entries, own...)
	}
	note(cmd.ErrOrStderr(), "Not set up (dsh models PROVIDER says what is missing)", unready)
	note(cmd.ErrOrStderr(), "No models listed (dsh models PROVIDER asks the server)", unlisted)
	return entries, nil
}

func note(w io.Writer, heading string, providers []string) {
	if len(providers) > 0 {
		fmt.Fprintf(w, "%s: %s\n", heading, strings.Join(providers, ", "))
	}
}

// check returns the reason that no request to a provider could be sent.
func check(service *llm.Service, provider string) error {
	route, err := service.Resolve(llm.Config{Provider: provider, Model: "any"})
	if err != nil {
		return err
	}
	return route.KeyError
}

func listed(service *llm.Service, adapter llm.Adapter) (entries []entry) {
	if adapter.Models == nil {
		return nil
	}
	for _, model := range adapter.Models() {
		if route, err := service.Resolve(llm.Config{Provider: adapter.Provider, Model: model.ID}); err == nil {
			model.Price = route.Price // It may depend on the hour.
		}
		entries = append(entries, entry{adapter.Provider, model})
	}
	return entries
}

func discover(ctx context.Context, service *llm.Service, provider string) ([]entry, error) {
	if err := check(service, provider); err != nil {
		return nil, err
	}
	adapters := service.Adapters()
	at := slices.IndexFunc(adapters, func(a llm.Adapter) bool { return a.Provider == provider })
	if at < 0 {
		return nil, llm.NoAdapter.Errorf("the provider %q has just been removed", provider)
	}
	entries := []entry{}
	if adapters[at].Discover == nil {
		return append(entries, listed(service, adapters[at])...), nil
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryLimit)
	defer cancel()
	models, err := adapters[at].Discover(ctx)
	for _, model := range models {
		entries = append(entries, entry{provider, model})
	}
	return entries, err
}

func printTable(w io.Writer, entries []entry) error {
	if len(entries) == 0 {
		return terminal.Print(w, "No models.")
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODEL\tWINDOW\tIMAGES\t$/M IN\t$/M OUT")
	for _, e := range entries {
		images, input, output := "no", "-", "-"
		if e.SeesImages {
			images = "yes"
		}
		if e.Price != nil {
			input, output = number(e.Price.Input), number(e.Price.Output)
		}
		name := text.Line(e.Provider+"/"+e.ID, 200)
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", name, e.ContextWindow, images, input, output)
	}
	return table.Flush()
}

func number(price float64) string { return strconv.FormatFloat(price, 'f', -1, 64) }
