package skillslocal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
)

func TestFrontMatterIsBounded(t *testing.T) {
	_, err := parse("---\nname: a\ndescription: b\n"+strings.Repeat("key: 1\n", 600)+"---\n", "a")
	require.ErrorContains(t, err, "more than 1000 keys and values")
}

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for header, want := range map[string]string{
		"name: a\ndescription: Ship it. Use when: tagged":                    "a|Ship it. Use when: tagged",
		"name: Ship It_Now\ndescription: >-\n  one\n  two: 2":                "ship-it-now|one two: 2",
		"description:\n  Use when: tagged\n  or asked":                       "my-folder|Use when: tagged or asked",
		"description:\n  Use when: tagged":                                   "my-folder|Use when: tagged",
		"description: \"Say \"hi\" in C:\\dir\"":                             `my-folder|Say "hi" in C:\dir`,
		"description: [WIP] `x`\nargument-hint: [name] or --list":            "my-folder|[WIP] `x`",
		"description: d\nallowed-tools:\n- Bash(git:*)\n- Read\nglobs: *.go": "my-folder|d",
		"description: old\ndescription: new":                                 "my-folder|new",
		"description: one\ntwo, not indented\nname:tight":                    "tight|one two, not indented",
		"  name: 部署\n  description: a: b":                                    "部署|a: b",
		"name: 2024\ndescription: |\n\ttabbed":                               "2024|tabbed",
		"name:\ndescription:":                                                "my-folder|Title First words",
		"":                                                                   "my-folder|Title First words",
	} {
		skill, err := parse("---\n"+header+"\n---\n# Title\n\nFirst\nwords\n\nMore\n", "My Folder")
		require.NoError(t, err, header)
		assert.Equal(t, want, skill.Name+"|"+skill.Description, header)
		assert.Equal(t, "# Title\n\nFirst\nwords\n\nMore", skill.Content)
	}
}

func TestNoRepairExposesASkillThatIsHeldBack(t *testing.T) {
	skill, err := parse("---\ndescription: a: b\ndisable-model-invocation: true # by hand\n---\n", "a")
	require.NoError(t, err)
	assert.True(t, skill.NotForModels)
	for content, says := range map[string]string{
		"---\ndescription: a: b\ndisable-model-invocation: maybe\n---\n": "line 3",
		"---\ndisable-model-invocation: true\nbody":                      "no closing line",
		"<!-- x -->\n---\ndisable-model-invocation: true\n---\nbody":     "at the top",
	} {
		_, err := parse(content, "a")
		assert.ErrorContains(t, err, says)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("---\nname: a-b\ndescription: >\n  Does it.\nuser-invocable: 'no'\nmetadata: {a: &x [1], b: *x}\n<<: {whenToUse: now}\n---\nBody\n---\n")
	f.Fuzz(func(t *testing.T, content string) {
		skill, err := parse(content, "folder")
		if err != nil {
			return
		}
		require.NoError(t, skills.CheckName(skill.Name))
		require.NotEmpty(t, strings.TrimSpace(skill.Description))
		require.Contains(t, strings.ReplaceAll(content, "\r", "\n"), skill.Content)
	})
}
