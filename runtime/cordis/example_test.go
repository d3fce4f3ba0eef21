package cordis_test

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/runtime/cordis"
)

// A consumer runs exactly while the service that it injects exists.
func Example() {
	const greeting cordis.Key[string] = "greeting"
	root := cordis.New(nil)
	defer root.Instance().Dispose()

	greeter, _ := root.Mount(cordis.Plugin{Name: "greeter", Inject: cordis.Names(greeting), Apply: func(c *cordis.Context) error {
		fmt.Println(greeting.Use(c), "world")
		return c.Defer("farewell", func() error { fmt.Println("goodbye"); return nil })
	}})
	root.Settle()
	fmt.Println(greeter.Status().State, "on", greeter.Status().Missing)

	for _, word := range []string{"hello", "你好"} {
		provider, _ := root.Mount(cordis.Plugin{Apply: func(c *cordis.Context) error { return greeting.Provide(c, word) }})
		root.Settle()
		provider.Dispose()
	}
	// Output:
	// pending on [greeting]
	// hello world
	// goodbye
	// 你好 world
	// goodbye
}

// Listeners wrap a default, and one that does not call next takes the decision.
func ExampleWaterfall() {
	const render cordis.Waterfall[string, string] = "render"
	root := cordis.New(nil)
	_ = render.On(root, func(ctx context.Context, text string, next cordis.Next[string]) (string, error) {
		if text == "secret" {
			return "", errors.New("refused")
		}
		rendered, err := next(ctx)
		return strings.ToUpper(rendered), err
	})
	for _, text := range []string{"hello", "secret"} {
		fmt.Println(render.Run(context.Background(), root, text, func(context.Context) (string, error) { return text, nil }))
	}
	// Output:
	// HELLO <nil>
	//  refused
}

// What a scope registers hides the global entry, for that scope and until it ends.
func ExampleRegistry() {
	var editors cordis.Registry[string]
	root := cordis.New(nil)
	agent, _ := root.NewScope("agent")
	_ = editors.Add(root, "tool", "edit", "shared")
	_ = editors.Add(agent.Context(), "tool", "edit", "its own")
	fmt.Println(editors.View(nil), editors.View(agent))
	agent.Dispose()
	fmt.Println(editors.View(agent))
	// Output:
	// [shared] [its own]
	// [shared]
}

// An isolated subtree has its own provider of a service.
func ExampleContext_Isolate() {
	const database cordis.Key[string] = "database"
	root := cordis.New(nil)
	staging := root.Isolate("database", "staging")
	_ = database.Provide(root, "production")
	_, found := database.Get(staging)
	_ = database.Provide(staging, "a copy")
	fmt.Println(found, database.Use(staging), database.Use(root))
	// Output: false a copy production
}
