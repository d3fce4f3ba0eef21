package web

import (
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
)

func TestLinkInAPipeExpires(t *testing.T) {
	tokenIn := func(text string) string { return regexp.MustCompile(`token=(\w+)`).FindStringSubmatch(text)[1] }
	for wait, works := range map[time.Duration]bool{pipedLinkLife - time.Second: true, pipedLinkLife + time.Second: false} {
		synctest.Test(t, func(t *testing.T) {
			var pipe strings.Builder
			g, err := newGate(&launch.Info{Home: t.TempDir(), Stdout: &pipe}, flags{}, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 3080})
			require.NoError(t, err)
			time.Sleep(wait)
			assert.Equal(t, works, g.redeem(tokenIn(pipe.String())), "after %s", wait)

			saved, err := os.ReadFile(g.linkFile())
			require.NoError(t, err)
			time.Sleep(time.Hour)
			assert.True(t, g.redeem(tokenIn(string(saved))), "a link that was not printed lasts")
		})
	}
}
