package credentials

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/schema"
	"github.com/dsh-go/dsh/runtime/yamlfile"
)

// isFlat reports whether the file has only `NAME: secret` lines, which is the one
// form that DeepSeek Harness 0.1.0-rc.8 reads. Writes keep it so.
func isFlat(document *yamlfile.Document) bool {
	for name := range document.Values {
		if isSection(name) {
			return false
		}
	}
	return len(document.Values) > 0
}

func isSection(name string) bool { return name == "version" || name == "refs" || name == "records" }

// readRefs checks the whole file. It does without a schema, whose reports quote
// the values at fault.
func readRefs(document *yamlfile.Document) (refs map[string]string, _ error) {
	var c checker
	if isFlat(document) {
		refs = c.refs(document.Values)
	} else if len(document.Values) > 0 {
		refs = c.versioned(document.Values)
	}
	if len(c.found) > 0 {
		return nil, document.Locate(c.found)
	}
	return refs, nil
}

type checker struct{ found schema.Violations }

func (c *checker) refuse(problem string, at ...any) {
	c.found = append(c.found, schema.Violation{Path: at, Problem: problem})
}

func (c *checker) versioned(file map[string]any) map[string]string {
	for _, name := range slices.Sorted(maps.Keys(file)) {
		if !isSection(name) {
			c.refuse("is not a known key: secrets go under refs", name)
		}
	}
	if file["version"] != 1 {
		c.refuse("must be 1, without quotes", "version")
	}
	records := c.section(file, "records")
	for _, name := range slices.Sorted(maps.Keys(records)) {
		record, _ := records[name].(map[string]any)
		owner, id, _ := strings.Cut(name, "/")
		kind := cmp.Or(record["kind"], record["type"])
		if owner == "" || id == "" || kind != "api-key" && kind != "grant" {
			c.refuse("must be named <owner>/<id> and have the kind api-key or grant", "records", name)
		}
	}
	return c.refs(c.section(file, "refs"), "refs")
}

func (c *checker) section(file map[string]any, name string) map[string]any {
	entries, ok := file[name].(map[string]any)
	if !ok && file[name] != nil {
		c.refuse("must hold `name: value` entries", name)
	}
	return entries
}

func (c *checker) refs(given map[string]any, at ...any) map[string]string {
	refs := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		refs[name], _ = given[name].(string)
		if !IsName(name) {
			c.refuse("has an entry whose key "+NameRule, at...)
		} else if refs[name] == "" {
			c.refuse("must be a string that is not empty", schema.Path(at).With(name)...)
		}
	}
	return refs
}
