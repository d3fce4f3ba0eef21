package local

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/skills"
)

func TestFrontMatterIsBounded(t *testing.T) {
	_, err := parse("---\nname: a\ndescription: b\n" + strings.Repeat("key: 1\n", 600) + "---\n")
	require.ErrorContains(t, err, "more than 1000 keys and values")
}

func FuzzParse(f *testing.F) {
	f.Add("---\nname: a-b\ndescription: >\n  Does it.\nuser-invocable: 'no'\nmetadata: {a: &x [1], b: *x}\n<<: {whenToUse: now}\n---\nBody\n---\n")
	f.Fuzz(func(t *testing.T, content string) {
		skill, err := parse(content)
		if err != nil {
			return
		}
		require.NoError(t, skills.CheckName(skill.Name))
		require.NotEmpty(t, strings.TrimSpace(skill.Description))
		require.Contains(t, strings.ReplaceAll(content, "\r", "\n"), skill.Content)
	})
}
