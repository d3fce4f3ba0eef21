package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestPipedInputReachesTheModel(t *testing.T) {
	for _, args := range [][]string{{"--profile", "headless"}, {"ralph", "--max-rounds", "1"}} {
		w := dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Say("done") })
		cmd := w.Command(append(args, "review this")...)
		cmd.Stdin = strings.NewReader("+ a new line\n")
		output, _ := cmd.CombinedOutput() // Ralph gets no report
		require.NotEmpty(t, w.Model.Requests(), string(output))
		assert.True(t, w.Model.Requests()[0].Mentions("review this\n\n<stdin>\n+ a new line\n</stdin>"), args)
	}
}
