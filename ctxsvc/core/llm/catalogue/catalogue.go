// Package catalogue knows the limits and prices of hosted models.
//
// catwalk.tsv is generated from Catwalk (charm.land/catwalk), copyright Charmbracelet, Inc., under
// the MIT licence in LICENSE.catwalk. vendors.tsv has what Catwalk lacks, from the vendors' own
// pages. Both are searched as text, so that a start parses only the line that it needs.
package catalogue

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

//go:generate go run ./generate

var (
	//go:embed vendors.tsv
	vendors string
	//go:embed catwalk.tsv
	catwalk string
)

// Lookup returns what is known of a provider's model. Its efforts are in the vendor's own words.
func Lookup(provider, id string) (llm.Model, bool) {
	if strings.ContainsAny(id, "\t\n") {
		return llm.Model{ID: id}, false
	}
	for _, table := range []string{vendors, catwalk} {
		if _, rest, ok := strings.Cut(table, "\n"+provider+"\t"+id+"\t"); ok {
			facts, _, _ := strings.Cut(rest, "\n")
			return parse(id, facts), true
		}
	}
	// Anthropic lists some models only with a date, but people use their aliases, which have none.
	if _, rest, ok := strings.Cut(catwalk, "\nanthropic\t"+id+"-20"); ok && provider == "anthropic" {
		line, _, _ := strings.Cut(rest, "\n")
		_, facts, _ := strings.Cut(line, "\t")
		return parse(id, facts), true
	}
	return llm.Model{ID: id}, false
}

// Has reports whether any provider has a model with this id.
func Has(id string) bool {
	return strings.Contains(vendors, "\t"+id+"\t") || strings.Contains(catwalk, "\t"+id+"\t")
}

// IDs lists a provider's models.
func IDs(provider string) (ids []string) {
	for _, table := range []string{vendors, catwalk} {
		for line := range strings.Lines(table) {
			if rest, ok := strings.CutPrefix(line, provider+"\t"); ok {
				id, _, _ := strings.Cut(rest, "\t")
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// parse reads the columns after the id. A dash stands for what is not known.
func parse(id, facts string) llm.Model {
	columns := strings.Fields(facts)
	model := llm.Model{ID: id, SeesImages: columns[2] == "yes", Reasons: columns[3] == "yes"}
	if window := number(columns[0]); window != nil {
		model.ContextWindow = int(*window)
	}
	if output := number(columns[1]); output != nil {
		model.MaxOutput = int(*output)
	}
	if columns[4] != "-" {
		model.Efforts = strings.Split(columns[4], ",")
	}
	if input, output := number(columns[5]), number(columns[6]); input != nil && output != nil {
		model.Price = &llm.Price{
			Input:      *input,
			Output:     *output,
			CacheRead:  number(columns[7]),
			CacheWrite: number(columns[8]),
		}
	}
	return model
}

func number(column string) *float64 {
	value, err := strconv.ParseFloat(column, 64)
	if err != nil {
		return nil
	}
	return &value
}
