package loader_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// A program ships its rows, and its user's patch file changes them while it runs.
func Example() {
	type config struct {
		Word string `json:"word,omitzero"`
	}
	greeter := plugin.Define("greeter", config{Word: "hello"}, func(_ *cordis.Context, c config) error {
		fmt.Println(c.Word, "world")
		return nil
	})
	shipped := fstest.MapFS{
		"profiles/main/profile.yml": {Data: []byte("bundles: [main]")},
		"bundles/main.yml":          {Data: []byte("- insert: [{id: greeter, name: greeter}]")},
	}
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)

	root := cordis.New(nil)
	defer root.Instance().Dispose()
	rows := loader.New(loader.Options{Profile: compose.Profile{Name: "main", Shipped: shipped, Home: home}, Native: []plugin.Definition{greeter}})
	fmt.Println(rows.Boot(root))

	for _, patch := range []string{"- {id: greeter, merge: {word: goodbye}}", "- {id: greeter, merge: {wrod: oops}}"} {
		_ = os.WriteFile(filepath.Join(home, compose.PatchFile), []byte(patch), 0o600)
		report := rows.Reload() // Watch does this after each save
		fmt.Println(report.Changes, "refused:", report.Err != nil)
	}
	// Output:
	// hello world
	// <nil>
	// goodbye world
	// [updated greeter] refused: false
	// [] refused: true
}
