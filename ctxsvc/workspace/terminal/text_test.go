package terminal_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
)

func TestNoTextIsLostOrSpilt(t *testing.T) {
	u := open(t, patient)
	row := func(columns int) string { return strings.Repeat("-", columns) }
	for output, want := range map[string]string{
		row(159) + "甲乙":                                   row(159) + "\n甲乙",
		row(160) + "甲乙":                                   row(160) + "\n甲乙",
		row(158) + "甲乙":                                   row(158) + "甲\n乙",
		row(158) + "甲\x1b[1mb\x1b[m":                      row(158) + "甲\nb",
		row(158) + "甲\nb":                                 row(158) + "甲\nb",
		"caf\xe9 = 12\nna\xefve":                          "caf\ufffd = 12\nna\ufffdve",
		"\x1b]0;本周 title\aafter":                          "after",
		"\x1b]8;;file:///本.txt\x1b\\本 link\x1b]8;;\x1b\\": "本 link",
	} {
		dshtest.WriteFile(t, filepath.Join(u.a.Cwd(), "text"), output+"\n")
		assert.Equal(t, "dsh$ cat text\n"+want+"\ndsh$\n"+ready, u.send("cat text"))
	}
}

func TestALineThatMayBeCutIsReported(t *testing.T) {
	u := open(t, patient)
	const warning = "longer than 4095 bytes"
	u.send("cat > /dev/null")
	assert.NotContains(t, u.send(strings.Repeat("x", 1000)), warning)
	u.must("terminal_send", args{"text": strings.Repeat("x", 1000), "submit": false})
	assert.Contains(t, u.send(strings.Repeat("x", 3096)), warning)
}
