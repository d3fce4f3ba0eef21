package mcp

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// answerPattern finds an answer's id, before its result or after it, in a line with no white space.
var answerPattern = sync.OnceValue(func() *regexp.Regexp {
	const version, outcome = `(?:"jsonrpc":"2\.0",)?`, `"(?:result|error)":`
	const idFirst = `"id":(\d+),` + version + outcome
	const idLast = outcome + `.*"id":(\d+)(?:,"jsonrpc":"2\.0")?\}`
	return regexp.MustCompile(`\{` + version + `(?:` + idFirst + `|` + idLast + `)`)
})

// garbledAnswer returns the failure of the call that a line was meant to answer, or nil if it is only chatter.
func garbledAnswer(line []byte) *jsonrpc.Response {
	if !bytes.Contains(line, []byte(`"jsonrpc"`)) {
		return nil
	}
	compact := bytes.Join(bytes.Fields(line), nil)
	found := answerPattern().FindSubmatch(compact)
	if found == nil {
		return nil
	}
	if before, _, _ := bytes.Cut(compact, found[0]); bytes.Contains(before, []byte(`"method":`)) {
		return nil // It lies in the arguments of a request or a notification.
	}
	number, _ := strconv.ParseFloat(string(found[1])+string(found[2]), 64)
	id, _ := jsonrpc.MakeID(number) // Any number will do.
	problem := "is no JSON-RPC message"
	if _, err := jsonx.Decode[any](line); err != nil {
		problem = fmt.Sprintf("is not JSON (%v)", err)
	}
	return &jsonrpc.Response{ID: id, Error: fmt.Errorf("its answer %s: %s", problem, text.Line(string(line), 300))}
}
