package lsp

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
)

// Whatever a server sends is understood, or fails in one of the two ways that the pool knows.
func FuzzMessages(f *testing.F) {
	f.Add("", `{"id":1,"result":[{"targetUri":"file:///a%20b","targetSelectionRange":{"start":{"line":1}}}]}`)
	f.Add("Content-Type: x\r\n", `{"id":2,"result":{"contents":["a",{"language":"go","value":"\ud800"}]}}`)
	f.Add("", `{"method":"textDocument/publishDiagnostics","params":{"uri":"file:///a","diagnostics":[{}]}}`)
	f.Add("", `{"id":"x","method":"workspace/configuration","params":{"items":[{"section":"a.b.c"}]}}`)
	f.Fuzz(func(t *testing.T, header, body string) {
		framed := fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", header, len(body), body)
		m, err := readMessage(bufio.NewReader(strings.NewReader(framed)))
		_, locationsErr := decodeLocations(m.Result)
		_, hoverErr := decodeHover(m.Result)
		for _, err := range []error{err, locationsErr, hoverErr} {
			require.True(t, err == nil || errors.Is(err, errGone) || errors.Is(err, MalformedResponse), "%v", err)
		}
		c := &client{server: new(server), heard: wake.New(), published: map[string]publication{}}
		c.settings = object{"a": object{"b": 1}}
		result, _ := c.handle(m.Method, m.Params)
		require.NotEmpty(t, jsonx.Must(result))
	})
}
