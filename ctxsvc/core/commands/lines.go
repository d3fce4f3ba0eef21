package commands

import (
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Lines makes one message of several. Its parameters are their JSON, so that a front end can word each.
func Lines(lines ...fault.Message) fault.Message {
	var texts, params []string
	for _, line := range lines {
		texts = append(texts, line.Text)
		params = append(params, string(jsonx.Must(line)))
	}
	return fault.Message{Code: "LINES", Params: params, Text: strings.Join(texts, "\n")}
}
