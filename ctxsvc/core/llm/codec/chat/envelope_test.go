package chat

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/fault"
)

func TestEventsThatRepeatMeanWhatTheyWouldAlone(t *testing.T) {
	shapes := []string{
		`{"content":"@"}`, `{"content":"@","reasoning_content":null}`, `{"role":"a","content":"@"}`,
		`{"content":"","reasoning_content":"@"}`, `{"reasoning":"@"}`, `{"reasoning":"@","reasoning_content":"r"}`,
		`{"content":"@","reasoning":"r"}`, `{"content":"@","refusal":"no"}`, `{"content":[{"text":"@"}]}`,
		`{"role":"@","content":"\u0061"}`, `{"tool_calls":[{"index":0,"function":{"arguments":"@"}}]}`,
		`{"tool_calls":[{"index":1,"id":"@","function":{"name":"n","arguments":"{}"}}]}`,
	}
	tokens := []string{"a", "b", "", ",", ":", "x", "m", "content", "中", `\n`, `\"`, "\xff", `c","reasoning":"d`}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var repeating, distinct strings.Builder
		for range 4 {
			shape := shapes[random.IntN(len(shapes))]
			for range 4 {
				event := delta(strings.Replace(shape, "@", tokens[random.IntN(len(tokens))], 1))
				repeating.WriteString(event)
				distinct.WriteString(strings.Replace(event, `"created":1`, fmt.Sprint(`"created":`, distinct.Len()), 1))
			}
		}
		got, want := decodeAll(strings.NewReader(repeating.String()+done)), decodeAll(strings.NewReader(distinct.String()+done))
		require.Equal(t, fault.CodeOf(want.err), fault.CodeOf(got.err), "seed %d", seed)
		require.Equal(t, want.reply.Blocks(), got.reply.Blocks(), "seed %d", seed)
	}
}
