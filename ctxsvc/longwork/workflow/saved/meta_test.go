package saved

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	f.Add("/* a */ export const meta = { name: `a}`, phases: [{ 'title': \"四\" }, 1] };\nreturn 1")
	f.Add("// note\r\nexport const meta = {a: [,]}\r\nreturn 1")
	f.Fuzz(func(t *testing.T, source string) {
		w := Workflow{Name: "w"}
		if w.parse([]byte(source)) != nil {
			return
		}
		require.True(t, json.Valid(w.Meta))
		lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
		require.Equal(t, strings.Count(lines, "\n"), strings.Count(w.Script, "\n"), "the script keeps its line numbers")
		require.True(t, strings.HasSuffix(lines, strings.TrimLeft(w.Script, "\n")))
	})
}
