package mcpserver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/serve/clienttest"
	"github.com/dsh-go/dsh/dshtest"
)

type object = clienttest.Object

func connect(t testing.TB, w *dshtest.World) *clienttest.Client {
	c := clienttest.Start(t, w, "mcp")
	hello := c.Call("initialize", object{"protocolVersion": "2025-11-25", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"}})
	require.Equal(t, "dsh", hello.Text("result.serverInfo.name"), hello)
	c.Write(object{"method": "notifications/initialized"})
	return c
}

func greet(t testing.TB, c *clienttest.Client, name string) {
	answer := c.Call("tools/call", object{"name": "greet", "arguments": object{"name": name}})
	require.Equal(t, "Hello, "+name, answer.Text("result.structuredContent.text"))
	c.Seen = nil
}

// BenchmarkStart runs from starting dsh mcp to an answer, with the plugin's code in the cache.
func BenchmarkStart(b *testing.B) {
	w, _, _ := world(b)
	greet(b, connect(b, w), "Ada")
	for name, ask := range map[string]func(*clienttest.Client){
		"to the list":   func(c *clienttest.Client) { c.Call("tools/list", object{}) },
		"to the result": func(c *clienttest.Client) { greet(b, c, "Ada") },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c := connect(b, w)
				ask(c)
				b.StopTimer()
				c.In.Close()
				c.Exit()
				b.StartTimer()
			}
		})
	}
}

func BenchmarkCall(b *testing.B) {
	for _, bytes := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint(bytes, " B each way"), func(b *testing.B) {
			w, _, _ := world(b)
			c, name := connect(b, w), strings.Repeat("a", bytes)
			greet(b, c, name)
			for b.Loop() {
				greet(b, c, name)
			}
			c.ReportCPU(b)
		})
	}
}
