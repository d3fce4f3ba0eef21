package hooks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichFilesAHookRuns(t *testing.T) {
	for command, want := range map[string]string{
		`"$CLAUDE_PROJECT_DIR"/g.sh data`:           "./g.sh",
		`bash -euo pipefail g.sh data`:              "g.sh",
		`bash -lc 'jq . | python3.12 -X utf8 g.py'`: "g.py",
		`cd .claude && bash g.sh`:                   "g.sh,.claude/g.sh",
		`env -u B A=1 timeout -k 1 10s ./g.sh`:      "./g.sh",
		`jq -r .a | xargs -I {} ./g.sh {}`:          "./g.sh",
		`sh my\ hooks/g.sh`:                         "my hooks/g.sh",
		`python -u -m a.g data.py`:                  "a/g.py,a/g/__main__.py,a/g/__init__.py",
		`uv run --with x g.py`:                      "g.py",
		`npx -y tsx g.ts`:                           "g.ts",
		`npx -y prettier --write data.js`:           "",
		`gofmt -w ./data.go`:                        "",
	} {
		assert.Equal(t, want, strings.Join(scripts(command), ","), command)
	}
}
