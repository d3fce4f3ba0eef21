// Package plugins holds the built WASM plugins that ship in the binary. Their
// sources are in plugins-src.
package plugins

import (
	"embed"
	"encoding/json"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

//go:generate go run ./generate

//go:embed *.wasm index.json
var files embed.FS

// Entry is what index.json knows of a module, so that a start need not read it.
type Entry struct {
	Name       string                     `json:"name"`
	Hash       string                     `json:"hash"`
	SourceHash string                     `json:"sourceHash"` // It does not depend on the Go release.
	GoVersion  string                     `json:"goVersion"`
	Grants     []string                   `json:"grants"`
	Startup    []byte                     `json:"startup"`   // from [wasm.Host.Startup]
	Manifests  map[string]json.RawMessage `json:"manifests"` // by the configs that ship
}

// Index lists the modules.
func Index() []Entry {
	data, _ := files.ReadFile("index.json")
	entries, err := jsonx.Decode[[]Entry](data)
	if err != nil {
		panic(err) // The file comes from go generate.
	}
	return entries
}

// Shipped returns the modules, for a loader.
func Shipped() (shipped []loader.Shipped) {
	for _, entry := range Index() {
		read := func() ([]byte, error) { return files.ReadFile(entry.Name + ".wasm") }
		module := wasm.Embedded(entry.Name, entry.Hash, read, entry.Manifests).WithStartup(entry.Startup)
		shipped = append(shipped, loader.Shipped{Module: module, Grants: entry.Grants})
	}
	return shipped
}
