package webfetch

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

// None of these hosts is looked up or contacted.
func TestAProxyIsNoWayAroundTheAddressRule(t *testing.T) {
	for host, checked := range map[string]netip.Addr{
		"10.0.0.1": netip.MustParseAddr("10.0.0.1"), "::ffff:10.0.0.1": netip.MustParseAddr("10.0.0.1"),
		"wiki": {}, "db.internal": {}, "0xa.1": {}, "１０.０.０.１": {},
	} {
		err := checkHost(t.Context(), host, func(address netip.Addr) error { return &privateError{address} })
		assert.Equal(t, &privateError{checked}, err, host)
	}
}

func TestAnApprovalOpensOneAddress(t *testing.T) {
	approved := &privateError{netip.MustParseAddr("10.0.0.1")}
	assert.True(t, approved.covers(netip.MustParseAddr("10.0.0.1")))
	assert.False(t, approved.covers(netip.MustParseAddr("10.0.0.2")))
	assert.False(t, approved.covers(netip.IPv6Loopback()))
}
