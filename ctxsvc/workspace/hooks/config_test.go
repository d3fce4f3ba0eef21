package hooks

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzConfig checks that every hook which is taken from a file is shown to whoever is asked to trust it.
func FuzzConfig(f *testing.F) {
	f.Add(`{"hooks": {"PreToolUse": [{"matcher": "Edit|B.*", "hooks": [{"command": "sh \"$D\"/a.sh", "if": "Bash(git *)"},
		{"command": "node", "args": ["a.js"], "timeout": 1, "async": true}]}]}}`)
	f.Fuzz(func(t *testing.T, content string) {
		reading, err := parse("settings.json", content)
		if err != nil {
			require.ErrorContains(t, err, "settings.json")
			return
		}
		for _, h := range reading.Value.(config).Hooks {
			require.Contains(t, reading.Lines, h.String())
		}
	})
}
