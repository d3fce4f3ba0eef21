package bridge

import (
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/wasm"
)

func TestHostsMatchTheirGrants(t *testing.T) {
	guest := wasm.Caller{Grants: []string{"http:Api.test", "http:*.wild.test", "http:port.test:8080", "http:*"}}
	for address, allowed := range map[string]bool{
		"https://api.test/x": true, "http://API.test:80": true, "https://a.b.wild.test": true, "http://port.test:8080": true,
		"https://api.test:8443": false, "https://sub.api.test": false, "https://wild.test": false, "https://notwild.test": false, "http://port.test": false,
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		assert.Equal(t, allowed, checkURL(guest, u) == nil, address)
	}
}

func TestANameMayNotLeadToThisMachine(t *testing.T) {
	assert.ErrorIs(t, refuseLocal("api.test", netip.IPv6Loopback()), wasm.Denied)
	assert.NoError(t, refuseLocal("localhost", netip.IPv6Loopback()))
}
